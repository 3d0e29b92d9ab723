"""The sentence stage."""

import hashlib
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.limits import check_memory
from pipeline.schema import SentencesConfig
from pipeline.stages import analyses
from pipeline.stages.problem import DISPERSED, Columns, Problem, start_chains, starter_of
from pipeline.stages.sentence_settings import complete, space_of, starting_sentences
from samplers.errors import InputError
from samplers.streams import Array

MANY_WORDS = 1_000
MH_BYTES_PER_WORD = 80_000  # cached features, or queued sentences, with their copies


def _digest(value: Any) -> str:
    return "sha256:" + hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def build(settings: SentencesConfig, seed: int) -> Problem:
    complete(settings)
    space, typed = space_of(settings), starting_sentences(settings.init)
    if settings.sampler != "gibbs":
        check_memory(settings.chains * len(space.slots) * MH_BYTES_PER_WORD, f"{settings.chains:,} chains")

    # These load torch, so the checks above come first.
    from pipeline.stages import sentence_measures
    from pipeline.stages.sentence_samplers import BUILDERS
    from samplers.lm.starts import given_sentences

    chosen = BUILDERS[settings.sampler](settings, space)
    if typed is not None:
        words = starter_of(given_sentences(typed, space, chosen.reaches))
    elif settings.init in DISPERSED:
        words = chosen.random_words(space)
    elif settings.init in list(chosen.starts):
        words = chosen.starts[settings.init]
    else:
        raise InputError(f"init={settings.init} does not go with sampler={settings.sampler}.")

    def starter(rng: Any) -> Array:
        return chosen.from_words(words(rng))

    def columns(states: Array) -> Columns:
        return {"sentence": pa.array(map(" ".join, chosen.to_words(states).tolist()), pa.string())}

    def statistics(states: Array) -> Columns:
        sentences = [" ".join(row) for row in chosen.to_words(states).tolist()]
        capitals = [sum(word[0].isupper() for word in sentence.split()) for sentence in sentences]
        return {
            "characters": np.array(list(map(len, sentences)), np.int32),
            "capitalized": np.array(capitals, np.int32),
        }

    def label(site: int, value: Any) -> str:
        return str(value) if chosen.conditionals is None else chosen.conditionals.vocabulary.words[value]

    model = chosen.model
    inputs = {
        "model_revision": model.checkpoint.revision(),
        "used_precision": model.precision,
        "used_device": model.device.type,
    }
    source = "open words" if space.is_open else "words of the lexicon" if space.lexicon else "single-token words"
    facts = {
        "law": f"{chosen.law} Sentences have {len(space.slots)} words, the free ones being {source}.",
        "moves": chosen.moves,
        "dispersed": settings.init in (*DISPERSED, "exact") or settings.sampler == "exact",
        "single_state": space.sentences(1) is not None,
        "remarks": ["The draws are independent, so only their number can fall short."] * (settings.sampler == "exact"),
        "free_slots": space.free,
        "many_words": not 0 < len(space.lexicon) < MANY_WORDS,
        "figures": inputs | {"precision_error": model.error, "model_path": model.path},
    }
    inputs = inputs | {"template_and_lexicon": _digest(space), "starting_sentences": _digest(typed)}
    start = start_chains(starter, settings, seed, len(space.slots), 200)
    problem = Problem(chosen.sampler, start, columns, statistics, facts, inputs, 2 * len(space.free))
    sentence_measures.add(problem, chosen, space, settings, seed)
    analyses.add_coupling(problem, settings, seed, starter, chosen.conditionals)
    analyses.add_steps(problem, settings, seed, [f"word_{i + 1}" for i in range(len(space.slots))], label)
    return problem
