"""Compare depths of the base encoder before spending an hour on fine-tuning one.

    python scripts/probe_depth.py PREPARED_DIR

Fits a linear probe on each layer's frozen, mean-pooled output, with each source left out in turn. Uses the
training split only.
"""

import json
import random
import sys
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import AutoModel, AutoTokenizer

BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEPTHS = (3, 4, 6, 8, 10, 12)

rows = [json.loads(line) for line in (Path(sys.argv[1]) / "train.jsonl").read_bytes().splitlines()]
rows = random.Random(0).sample([row for row in rows if row["meta"] is not None and not row["unsure"]], 2400)
rows.sort(key=lambda row: len(row["response"]))
tokenizer, model = AutoTokenizer.from_pretrained(BASE), AutoModel.from_pretrained(BASE).eval()
pooled = []
with torch.inference_mode():
    for start in range(0, len(rows), 32):
        texts = [row["response"][:600] for row in rows[start : start + 32]]
        batch = tokenizer(texts, truncation=True, max_length=64, padding=True, return_tensors="pt")
        mask = batch["attention_mask"][..., None]
        states = model(**batch, output_hidden_states=True).hidden_states
        pooled.append(torch.stack([(states[depth] * mask).sum(1) / mask.sum(1) for depth in DEPTHS]).numpy())

sources = [row["source"] for row in rows]
print("layers  average precision on unseen sources: refuses, meta")
for depth, features in zip(DEPTHS, np.concatenate(pooled, axis=1), strict=True):
    scores = []
    for head in ("refuses", "meta"):
        truth = [row[head] for row in rows]
        probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=300))
        logits = cross_val_predict(probe, features, truth, groups=sources, cv=GroupKFold(6), method="decision_function")
        scores.append(average_precision_score(truth, logits))
    print(f"{depth:>6}  {scores[0]:.3f}  {scores[1]:.3f}")
