"""Starting sentences, as arrays of strings (chains, slots)."""

from collections.abc import Callable, Sequence

import numpy as np

from samplers.errors import InputError
from samplers.lm.pieces import Pieces
from samplers.lm.space import Space, split_words
from samplers.lm.vocabulary import single_token_words
from samplers.streams import Array, Streams

Reaches = Callable[[int, str], bool]


def random_sentences(pieces: Pieces, space: Space, reaches: Reaches, rng: Streams) -> Array:
    """Words at random from the lexicon or the model's single tokens: spread far wider than any model's law."""
    state = np.zeros((len(rng), len(space.slots)), space.dtype)
    for i, slot in enumerate(space.slots):
        words = [slot.word] if slot.word else space.lexicon or single_token_words(pieces)[0]
        marks = [""] if "" in slot.marks else slot.marks
        pending = np.arange(len(rng))
        for _ in range(10_000):
            picks = zip(rng[pending].integers(len(words)), rng[pending].integers(len(marks)))
            state[pending, i] = [words[word] + marks[mark] for word, mark in picks]
            pending = pending[[not reaches(i, text) for text in state[pending, i].tolist()]]
            if not len(pending):
                break
        else:
            raise InputError(f"The sampler cannot put {str(state[pending[0], i])!r} at word {i + 1}.")
    return state


def why_unreachable(words: Sequence[str], space: Space, reaches: Reaches) -> str | None:
    if len(words) != len(space.slots):
        return f"it has {len(words)} words, not {len(space.slots)}"
    barred = [(i, word) for i, word in enumerate(words) if not reaches(i, word)]
    return (
        f"this sampler, template and word set cannot put {barred[0][1]!r} at word {barred[0][0] + 1}"
        if barred
        else None
    )


def given_sentences(sentences: Sequence[str], space: Space, reaches: Reaches) -> Array:
    """A sentence typed without its end mark gets the template's, or a full stop."""
    rows = []
    for sentence in sentences:
        words = split_words(sentence)
        if words and words[-1][-1] not in ".?!" and space.split(len(space.slots) - 1, words[-1]) is None:
            words[-1] += space.slots[-1].marks[0]
        if reason := why_unreachable(words, space, reaches):
            raise InputError(f"Cannot start from {sentence!r}: {reason}.")
        rows.append(words)
    return np.array(rows, space.dtype)
