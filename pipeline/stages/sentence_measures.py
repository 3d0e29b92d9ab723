"""Measures of a sentence run that cost model rows: distance from a reference, and incompatibility."""

from dataclasses import replace
from functools import cache, partial
from itertools import combinations
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from pipeline.readers.sentences import read_sentences
from pipeline.schema import SentencesConfig
from pipeline.stages import analyses
from pipeline.stages.models import causal_model_of
from pipeline.stages.problem import Findings, Problem, evenly_spaced
from pipeline.stages.sentence_samplers import SentenceSampler
from pipeline.stages.sentence_settings import CAUSAL
from pipeline.store import StageStore
from samplers.errors import InputError
from samplers.exact import MOST_DENSE_STATES, ExactChain, total_variation
from samplers.gibbs import Gibbs
from samplers.lm.energies import Energy
from samplers.lm.exact_draws import ExactDraws
from samplers.lm.growth import Scorer
from samplers.lm.incompatibility import rectangles
from samplers.lm.space import END_MARKS, Space
from samplers.lm.starts import why_unreachable
from samplers.lm.vocabulary import Vocabulary
from samplers.lm.word_gibbs import MaskedConditionals
from samplers.scans import SCANS, Scan
from samplers.streams import Array, Purpose, Streams
from samplers.sweeps import Sweeper

MOST_JUDGED = 1_000
FEWEST_REFERENCE = 10


def _stored(store: StageStore, most: int) -> tuple[Array, Array]:
    """Up to about `most` stored sentences as words, from evenly spaced sweeps, and their chains."""
    samples = store.read("samples")
    sweeps = samples.sweep.unique()
    chains = len(samples) // max(len(sweeps), 1)
    samples = samples[samples.sweep.isin(sweeps[::-1][evenly_spaced(len(sweeps), -(-most // max(chains, 1)))])].head(
        most
    )
    return np.array([sentence.split(" ") for sentence in samples.sentence]), samples.chain.to_numpy()


def read_corpus(path: str, words: int) -> Array:
    """The distinct sentences of this many words that end in an end mark, which an ellipsis is not."""
    sentences = [text.split() for text in dict.fromkeys(read_sentences(path)) if text.endswith(END_MARKS)]
    sentences = [sentence for sentence in sentences if not sentence[-1].endswith("..")]
    fitting = [sentence for sentence in sentences if len(sentence) == words]
    if len(fitting) < FEWEST_REFERENCE:
        raise InputError(
            f"{path} has {len(fitting)} sentences of {words} words that end in . ? or !, "
            f"and {FEWEST_REFERENCE} are needed."
        )
    return np.array(fitting)


def _distances(
    chosen: SentenceSampler, space: Space, judge: Scorer, references: dict, seed: int, store: StageStore
) -> Findings:
    from samplers.diagnostics.reference import Sentences, compare, reach

    words, chains = _stored(store, MOST_JUDGED)
    if len(words) < FEWEST_REFERENCE:
        return Findings()
    samples, rows, listing = Sentences(words, judge.totals(words), chains), [], []
    for name, fetch in references.items():
        everything = fetch()
        reasons = [why_unreachable(sentence, space, chosen.reaches) for sentence in everything.tolist()]
        listing += [
            (name, " ".join(sentence), reason is None) for sentence, reason in zip(everything.tolist(), reasons)
        ]
        some = everything[evenly_spaced(len(everything), MOST_JUDGED)]
        measures = compare(samples, Sentences(some, judge.totals(some), np.arange(len(some))), seed)
        rows += [
            (name, m.measure, *m.value, *m.floor, m.size) for m in [reach(reasons.count(None), len(reasons)), *measures]
        ]
    names = ["reference", "measure", "value", "low", "high", "floor", "floor_low", "floor_high", "size"]
    sentences = pd.DataFrame(listing, columns=["reference", "sentence", "reachable"])
    return Findings({"distance": pd.DataFrame(rows, columns=names), "reference": sentences})


def _incompatibility(target: MaskedConditionals, count: int, seed: int, store: StageStore) -> Findings:
    words, _ = _stored(store, count)
    if not len(words):
        return Findings()
    words = words[np.arange(count) % len(words)]
    rng, parts = Streams.seeded(seed, count, Purpose.REFERENCE), []
    for rows in np.array_split(np.arange(count), -(-count // 256)):
        sites, far, total = rectangles(target, target.from_words(words[rows]), rng[rows])
        texts = {"sentence": words[rows], "far_corner": target.to_words(far)}
        columns = {name: list(map(" ".join, values)) for name, values in texts.items()}
        parts.append(
            pd.DataFrame(columns | {"first": sites[:, 0] + 1, "second": sites[:, 1] + 1, "log_ratio_sum": total})
        )
    return Findings({"incompatibility": pd.concat(parts)})


def _laws(
    problem: Problem, chosen: SentenceSampler, space: Space, settings: SentencesConfig, seed: int, store: StageStore
) -> Findings:
    """Every law that can be worked out on a small lexicon, and how far apart they lie."""
    words, heat, laws, found = space.sentences(MOST_DENSE_STATES), settings.temperature, {}, Findings()
    assert words is not None
    if settings.sampler in CAUSAL:
        laws[settings.sampler] = softmax(Scorer(chosen.model, space).totals(words) / heat)
    else:
        laws["mh_pll"] = softmax(Energy(chosen.model, space).totals(words) / heat)
    if settings.sampler not in CAUSAL and not Vocabulary(chosen.model, space).several_pieces:
        laws["mh_raw"] = softmax(Energy(chosen.model, space, raw=True).totals(words) / heat)
        target = MaskedConditionals(chosen.model, space, heat)
        states = target.from_words(words)
        at_site = cache(partial(Gibbs(target).transitions, states))  # the scans share their model rows
        kernel: Any = SimpleNamespace(transitions=lambda _, site: at_site(site))
        for name in SCANS:
            chain = ExactChain(kernel, chosen.sampler.scan if name == settings.scan else Scan(space.free, name), states)
            if chain.can_form_matrix:
                laws[f"gibbs_{name}"] = chain.stationary()
    own = laws.get(f"gibbs_{settings.scan}" if settings.sampler == "gibbs" else settings.sampler)
    if own is not None and settings.sampler == "gibbs":
        found = analyses.exact_chain(replace(problem, sampler=Sweeper(kernel, problem.sampler.scan)), states, own, seed)
    if own is not None:
        means = problem.statistics(chosen.from_words(words))
        means |= {f"word_{i + 1}={w}": words[:, i] == w for i in space.free for w in np.unique(words[:, i])}
        found.facts["exact"] = {name: float(own @ values) for name, values in means.items()}
    distances = [(first, second, total_variation(laws[first], laws[second])) for first, second in combinations(laws, 2)]
    found.tables["laws"] = pd.DataFrame({"sentence": list(map(" ".join, words)), **laws})
    found.tables["law_distances"] = pd.DataFrame(distances, columns=["first", "second", "total_variation"])
    return found


def add(problem: Problem, chosen: SentenceSampler, space: Space, settings: SentencesConfig, seed: int) -> None:
    """Check now what each measure needs, so that nothing is refused after the sampling."""
    if 0 < settings.reference_draws < FEWEST_REFERENCE:
        raise InputError(f"reference_draws must be 0, or at least {FEWEST_REFERENCE}.")
    references = {}
    if settings.corpus:
        corpus = read_corpus(settings.corpus, len(space.slots))
        references["corpus"] = lambda: corpus
    if settings.corpus or settings.reference_draws:
        own = settings.sampler in CAUSAL
        causal = chosen.model if own else causal_model_of(settings.causal_model, None, settings.device, "auto")
        if settings.reference_draws:
            draws = ExactDraws(causal, space if own or space.lexicon else space.opened())
            references["exact"] = partial(
                draws.many, settings.reference_draws, Streams.seeded(seed, 4, Purpose.REFERENCE)
            )
        problem.analyses.append(partial(_distances, chosen, space, Scorer(causal, space), references, seed))
    if settings.rectangles:
        if space.is_open or settings.sampler in CAUSAL or len(space.free) < 2 or len(space.lexicon) == 1:
            raise InputError(
                "rectangles needs a masked-model sampler, two free words and single tokens to choose from."
            )
        problem.analyses.append(
            partial(_incompatibility, MaskedConditionals(chosen.model, space), settings.rectangles, seed)
        )
    if settings.exact_analysis:
        if space.sentences(MOST_DENSE_STATES) is None:
            raise InputError(f"exact_analysis needs a lexicon that gives at most {MOST_DENSE_STATES:,} sentences.")
        problem.analyses.append(partial(_laws, problem, chosen, space, settings, seed))
