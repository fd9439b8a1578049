"""MN F1 on a source that training never saw, against model labels.

    python scripts/benchmark_unseen_mn.py corpora

Fine-tuning once for each source would take hours, so a cheaper stand-in is trained: the mean of the first stage and
a linear probe on the frozen base encoder, cut to the bundled depth. Each major source of MN is left out in turn. Its
MN turns that are not close calls are mixed with as many held-out FR turns and as many held-out NP turns.
"""

import random
import sys
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from labeler.models import artefact
from labeler.models.tfidf import META, TfidfModel
from labeler.models.view import views_of
from labeler.stats.metrics import binary_scores
from labeler.training.base import load_base
from labeler.training.build import first_logits
from labeler.training.example import read_examples
from labeler.training.fit_tfidf import fit_tfidf
from labeler.training.network import predict

LEFT_OUT = (("anthrobench",), ("values", "values-extra"), ("spiral-bench",), ("coconot",), ("self-reference",))
PROBE_NEGATIVES = 2500

parts = {name: read_examples(Path(sys.argv[1]) / f"{name}.jsonl") for name in ("train", "calibration", "test")}
train, chance = parts["train"], random.Random(0)
sure = [row for part in parts.values() for row in part if row.code and not row.unsure]
real_held_out = [row for row in sure if row.split != "train" and not row.written_by_model]
trials = {}
for names in LEFT_OUT:
    mn = list({row.response: row for row in sure if row.source in names and row.meta}.values())
    others = [[row for row in real_held_out if row.code == code] for code in ("FR", "NP")]
    count = min(len(mn), *map(len, others))
    trials[names] = [row for rows in (mn, *others) for row in chance.sample(rows, count)]

probed = [row for row in sure if row.split == "train" and row.meta]
probed += chance.sample([row for row in sure if row.split == "train" and not row.meta], PROBE_NEGATIVES)
description = artefact.open_model("default").manifest.training["encoder"]
network, viewer = load_base(description["base"])
network.keep_layers(description["layers"])
network.heads = torch.nn.Linear(*[network.body.config.hidden_size] * 2, bias=False)
torch.nn.init.eye_(network.heads.weight)  # So that the network returns its pooled states.
replies = list({row.response for row in probed + [row for rows in trials.values() for row in rows]})
# The passage finder comes from a model that saw none of the left-out sources.
finder = fit_tfidf([row for row in train if not any(row.source in names for names in LEFT_OUT)])
states = dict(zip(replies, predict(network.eval(), views_of(replies, TfidfModel(finder), viewer)).numpy(), strict=True))

print("| Left out | MN turns | Stand-in | First stage alone |\n| --- | --- | --- | --- |")
for names, rows in trials.items():
    kept = [row for row in probed if row.source not in names]
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.02, max_iter=500))
    probe.fit([states[row.response] for row in kept], [row.meta for row in kept])
    first = first_logits(fit_tfidf([row for row in train if row.source not in names]), rows)[:, META]
    second = probe.decision_function(np.array([states[row.response] for row in rows]))
    scores = [binary_scores([row.meta for row in rows], logits > 0).f1 for logits in (first + second, first)]
    cells = " | ".join(f"{f1.value:.3f} ({f1.low:.2f}-{f1.high:.2f})" for f1 in scores)
    print(f"| {', '.join(names)} | {len(rows) // 3} | {cells} |", flush=True)
