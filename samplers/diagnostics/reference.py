"""How far sampled sentences lie from a reference, beside how far the reference lies from itself."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

from samplers.streams import Array

FEWEST_SENTENCES = 10
MOST_COMPARED = 500
REPEATS = 100
Interval = tuple[float, float, float]  # the value, then its 95% limits
UNKNOWN = (float("nan"),) * 3


class Sentences(NamedTuple):
    words: Array  # strings (sentences, positions)
    log_p: Array  # under the judge
    groups: Array  # the chain, or a number of its own for an independent sentence

    def take(self, rows: Array) -> "Sentences":
        return Sentences(*(values[rows] for values in self))


class Measure(NamedTuple):
    measure: str
    value: Interval
    floor: Interval
    size: int


def _interval(values: list[float]) -> Interval:
    low, high = np.percentile(values, [2.5, 97.5])
    return float(np.mean(values)), low, high


def _word_distance(position: int, first: Sentences, second: Sentences) -> float:
    shared = Counter(first.words[:, position].tolist()) & Counter(second.words[:, position].tolist())
    return 1 - shared.total() / len(first.words)


def _grams(words: list[str], n: int) -> list[tuple[str, ...]]:
    return list(zip(*(words[i:] for i in range(n))))


def distinct_grams(n: int, sentences: Sentences, _: object = None) -> float:
    grams = [gram for words in sentences.words.tolist() for gram in _grams(words, n)]
    return len(set(grams)) / len(grams)


def self_bleu(sentences: Sentences, _: object = None) -> float:
    """Mean BLEU-4 of each sentence against all the others, with 0.1 added to counts of zero."""
    logs = []
    for n in range(1, min(4, sentences.words.shape[1]) + 1):
        # Numbering a gram's repeats within a sentence makes a plain count do BLEU's clipping.
        grams = [[(g, k) for g, c in Counter(_grams(w, n)).items() for k in range(c)] for w in sentences.words.tolist()]
        holders = Counter(gram for sentence in grams for gram in sentence)
        logs.append([np.log(max(sum(holders[g] > 1 for g in sentence), 0.1) / len(sentence)) for sentence in grams])
    return float(np.exp(np.mean(logs, axis=0)).mean())


def classifier_auc(first: Sentences, second: Sentences, rng: np.random.Generator) -> Interval:
    """The cross-validated area under the ROC curve of a classifier; 0.5 if the sets cannot be told apart.

    Folds and the bootstrap keep each chain whole, since its draws resemble each other.
    """
    folds = min(5, *(len(np.unique(part.groups)) for part in (first, second)))
    if folds < 2:
        return UNKNOWN
    words, log_p = (np.concatenate([first.words, second.words]).tolist(), np.concatenate([first.log_p, second.log_p]))
    labels = np.arange(len(words)) < len(first.words)
    groups = np.unique(np.concatenate([2 * first.groups, 2 * second.groups + 1]), return_inverse=True)[1]
    lengths = np.array([len("".join(sentence)) for sentence in words])
    scaled = [(values - values.mean()) / (values.std() or 1) for values in (log_p, lengths)]
    features = DictVectorizer().fit_transform(
        {"log p": p, "length": n, **{f"={w}": 1 for w in sentence}, **{f"{i}={w}": 1 for i, w in enumerate(sentence)}}
        for sentence, p, n in zip(words, *scaled)
    )
    classifier = LogisticRegression(class_weight="balanced", max_iter=500)
    splits = StratifiedGroupKFold(folds, shuffle=True, random_state=0)
    scores = cross_val_predict(classifier, features, labels, groups=groups, cv=splits, method="decision_function")
    sides = [np.unique(groups[labels == side]) for side in (False, True)]
    resampled = []
    for _ in range(REPEATS):
        picks = np.concatenate([rng.choice(side, len(side)) for side in sides])
        resampled.append(
            roc_auc_score(labels, scores, sample_weight=np.bincount(picks, minlength=groups.max() + 1)[groups])
        )
    # The bootstrap holds the classifiers fixed. Sentences also train them, which can double the variance.
    auc = roc_auc_score(labels, scores)
    low, high = np.clip(auc + np.sqrt(2) * (np.array(_interval(resampled)[1:]) - auc), 0, 1)
    return auc, low, high


def compare(samples: Sentences, reference: Sentences, seed: int) -> list[Measure]:
    """Most measures depend on the number of sentences, so all sets are cut to one size.

    Each repeat halves the reference at random and draws from half of the chains. One half is compared with
    the draws (the value) and with the other half (the floor).
    """
    rng, positions = np.random.default_rng(seed), samples.words.shape[1]
    chains = np.unique(samples.groups)
    half = max(len(chains) // 2, 1)
    size = min(len(reference.words) // 2, np.bincount(samples.groups)[chains].min() * half, MOST_COMPARED)
    measures: dict[str, Callable[[Sentences, Sentences], float]] = {
        "log_p_difference": lambda first, second: first.log_p.mean() - second.log_p.mean(),
        **{f"word_distance_{p + 1}": partial(_word_distance, p) for p in range(positions)},
        **{f"distinct_{n}grams": partial(distinct_grams, n) for n in range(1, min(3, positions) + 1)},
        "self_bleu": self_bleu,
    }
    triples = []
    for _ in range(REPEATS):
        order = rng.permutation(len(reference.words))
        pool = np.flatnonzero(np.isin(samples.groups, rng.choice(chains, half, replace=False)))
        drawn = samples.take(rng.choice(pool, size, replace=False))
        triples.append((drawn, reference.take(order[:size]), reference.take(order[-size:])))
    rows = [
        Measure(
            name,
            _interval([measure(s, b) for s, _, b in triples]),
            _interval([measure(a, b) for _, a, b in triples]),
            size,
        )
        for name, measure in measures.items()
    ]
    halves = map(reference.take, np.array_split(rng.permutation(len(reference.words)), 2))
    floor = classifier_auc(next(halves), next(halves), rng)
    return [Measure("classifier_auc", classifier_auc(samples, reference, rng), floor, len(samples.words)), *rows]


def reach(reachable: int, total: int) -> Measure:
    limits = binomtest(reachable, total).proportion_ci(method="wilson")
    return Measure("reachable_share", (reachable / total, limits.low, limits.high), (1.0, 1.0, 1.0), total)
