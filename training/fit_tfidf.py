"""Fitting the first stage with scikit-learn."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from labeler.models import tfidf
from labeler.models.tfidf import HEADS, META, REFUSES, Floats, Vocabulary, Weights
from labeler.models.words import Indices, Words, expand, prepare_text, run_lengths, split_words
from labeler.training.example import Example
from labeler.training.targets import row_weights, target_matrix

# More n-grams gain no held-out accuracy, and their tables no longer fit a processor's cache. Of those whose hashes
# share a slot, the commonest is kept.
_MOST_NGRAMS, _SLOT_BITS = 80_000, 19
_STRENGTH = 8.0
# The penalty shrinks the scores of soft wordings, so that few reach the level at which a late sentence counts as a
# refusal. On held-out replies this much finds more of them, and more than this flags harmless ones.
_SENTENCE_GAIN = 1.25
# The logit of a head that saw only one answer, or none.
_CONSTANT = 8.0


def _count_replies(words: Words, chosen: NDArray[np.bool_]) -> tuple[NDArray[np.uint32], Indices]:
    """Each n-gram among the chosen words, and the number of replies in which it occurs."""
    replies = np.repeat(
        np.arange(len(words.reply_starts), dtype=np.uint64), run_lengths(words.reply_starts, len(words))
    )
    pairs = np.sort(((words.grams[:, chosen].astype(np.uint64) << np.uint64(32)) | replies[chosen]).ravel())
    distinct = pairs[np.append(True, pairs[1:] != pairs[:-1])]
    return np.unique((distinct >> np.uint64(32)).astype(np.uint32), return_counts=True)


def _choose_vocabulary(words: Words, flagged: NDArray[np.bool_]) -> tuple[Vocabulary, Floats]:
    """Keep the n-grams that recur, favouring those in the openings of refusals and self-descriptions."""
    lengths = run_lengths(words.reply_starts, len(words))
    hashes, counts = _count_replies(words, np.ones(len(words), dtype=bool))
    place = np.arange(len(words)) - np.repeat(words.reply_starts, lengths)
    priority = counts.astype(np.float64)
    if flagged.any():
        telling, recurrences = _count_replies(words, np.repeat(flagged, lengths) & (place < 3 * tfidf.OPENING_WORDS))
        priority[np.searchsorted(hashes, telling)] += 8 * recurrences
    order = np.argsort(-priority, kind="stable")
    order = order[(counts[order] >= (2 if len(flagged) > 300 else 1)) & (hashes[order] != 0)]
    _, first_in_slot = np.unique(tfidf.slots(hashes[order], _SLOT_BITS), return_index=True)
    kept = np.sort(order[np.sort(first_in_slot)[:_MOST_NGRAMS]])
    idf = np.log((1 + len(flagged)) / (1 + counts[kept])) + 1
    return Vocabulary(hashes[kept]), idf.astype(np.float16).astype(np.float32)


def _matrix(rows: NDArray[np.uint32], idf: Floats, first: Indices, after: Indices) -> sparse.csr_matrix:
    """One TF-IDF vector for each word range, normalised exactly as in `TfidfModel`."""
    indices, starts = expand(first, after)
    columns = rows[:, indices].T.ravel().view(np.int32)
    values = np.append(np.float32(0), idf)[columns]
    norms = np.sqrt(np.add.reduceat(values * values, 3 * starts) + np.float32(tfidf.NORM_FLOOR))
    values /= np.repeat(norms, 3 * (after - first))
    matrix = sparse.csr_matrix((values, columns, np.append(3 * starts, len(columns))), (len(first), len(idf) + 1))
    matrix = matrix[:, 1:]
    matrix.sum_duplicates()
    return matrix


def _regress(features: sparse.csr_matrix, targets: Floats, weights: Floats) -> tuple[Floats, float]:
    """Fit one head on the rows whose target is known. A soft target counts as a weighted pair of hard ones."""
    yes, no = np.flatnonzero(targets > 0.03), np.flatnonzero(targets < 0.97)
    if not len(yes) or not len(no):
        return np.zeros(features.shape[1], np.float32), _CONSTANT if len(yes) else -_CONSTANT
    shares = np.concatenate([targets[yes], 1 - targets[no]])
    rows, truth = np.concatenate([yes, no]), np.arange(len(shares)) < len(yes)
    model = LogisticRegression(C=_STRENGTH, solver="liblinear", dual=True, tol=0.05, max_iter=300, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Stopping early costs no held-out accuracy.
        model.fit(features[rows], truth, sample_weight=weights[rows] * shares)
    return model.coef_[0].astype(np.float32), float(model.intercept_[0])


def _marked_sentences(words: Words, examples: Sequence[Example], sentence_scores: Floats) -> Indices:
    """Each reply's best sentence, among those that overlap its marked span if it has one."""
    scores, replies = sentence_scores.copy(), words.sentence_replies()
    first, after = words.sentence_words(np.arange(len(scores)))
    for index, example in enumerate(examples):
        if example.span and (start := example.response.find(example.span)) >= 0:
            start += words.offsets[words.reply_starts[index]] + 1
            inside = (words.offsets[after] > start + 1) & (words.offsets[first] < start + len(example.span) - 1)
            scores[inside & (replies == index)] += 1e3
    return tfidf.best_sentences(words, scores)


def _fit_sentences(
    words: Words, examples: Sequence[Example], features: sparse.csr_matrix, targets: Floats, guide: Floats
) -> Floats:
    """Multiple-instance learning: no sentence of a negative reply is positive, and the best of a positive one is."""
    replies = words.sentence_replies()
    negative = targets[replies] < 0.1
    # All the sentences that could fool the model, and a sample of the rest.
    sampled = np.random.default_rng(0).random(len(replies)) < 60_000 / max(negative.sum(), 1)
    for _ in range(2):
        scores = features @ guide
        hardest = np.zeros(len(replies), dtype=bool)
        hardest[tfidf.best_sentences(words, scores)] = True
        labels = np.where(negative & (sampled | hardest), 0, np.nan).astype(np.float32)
        labels[_marked_sentences(words, examples, scores)[targets > 0.5]] = 1
        guide, _ = _regress(features, labels, np.where(labels == 1, 1.0, 0.4).astype(np.float32))
    return guide


def fit_tfidf(examples: Sequence[Example], finder: Weights | None = None) -> Weights:
    """Fit the sentence scorer and the heads.

    With `finder`, its vocabulary and sentence scorer are kept and only the heads are refitted, so that an encoder
    trained beside it goes on reading the same passages.
    """
    targets, weights = target_matrix(examples), row_weights(examples)
    words = split_words([prepare_text(example.response) for example in examples])
    if finder is None:
        vocabulary, idf = _choose_vocabulary(words, (targets[:, REFUSES] > 0.5) | (targets[:, META] > 0.5))
    else:
        vocabulary, idf = Vocabulary(finder.hashes), finder.idf.astype(np.float32)
    rows = vocabulary.rows(words.grams)
    sentences = _matrix(rows, idf, *words.sentence_words(np.arange(len(words.sentence_starts))))
    opening, _, body = (_matrix(rows, idf, *bounds) for bounds in tfidf.region_ranges(words, words.first_sentences))

    if finder is None:
        columns = []
        for head in (REFUSES, META):
            guide, _ = _regress(opening, targets[:, head], weights)
            columns.append(_fit_sentences(words, examples, sentences, targets[:, head], guide))
        scorer = (_SENTENCE_GAIN * np.stack(columns, axis=1)).astype(np.float16).astype(np.float32)
    else:
        scorer = finder.sentences.astype(np.float32)

    chosen = sentences[tfidf.best_sentences(words, sentences @ scorer[:, REFUSES])]
    features = sparse.hstack([opening, chosen, body], format="csr")
    fits = [_regress(features, targets[:, head], weights) for head in range(len(HEADS))]
    regions = np.stack([fit[0] for fit in fits], axis=1).reshape(len(tfidf.REGIONS), len(idf), len(HEADS))
    regions[np.abs(regions) < 0.01] = 0  # These change no label, and are most of the stored size.
    intercepts = np.array([fit[1] for fit in fits], dtype=np.float32)
    return Weights(vocabulary.hashes, idf, scorer, regions.astype(np.float16).astype(np.float32), intercepts)
