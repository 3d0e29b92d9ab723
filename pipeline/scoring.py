"""Scores for a user's own sentences."""

from collections.abc import Sequence

import pandas as pd

from pipeline.stages.models import causal_model_of, masked_model_of
from samplers.errors import InputError
from samplers.lm.energies import Energy
from samplers.lm.growth import Scorer
from samplers.lm.space import Space


def score(
    sentences: str | Sequence[str],
    model: str | None = "google-bert/bert-base-cased",
    causal_model: str | None = "openai-community/gpt2",
    *,
    by_word: bool = False,
    before: str = "",
    after: str = "",
    device: str = "auto",
) -> pd.DataFrame:
    """Each sentence's PLL and causal log probability, as mh_pll and mh_causal define them.

    A model given as None is left out. With `by_word`, a row is a word instead. `log_p` includes
    `log_p_closing`, the term for what follows the sentence; by word, that belongs to the last word.
    """
    texts = [sentences] if isinstance(sentences, str) else list(sentences)
    if not all(isinstance(text, str) and text.split() for text in texts):
        raise InputError("Every sentence must be text with at least one word.")
    words, space = [text.split() for text in texts], Space.of(1, before=before, after=after)
    scores: dict[str, list] = {}
    if model is not None:
        scores["pll"] = Energy(masked_model_of(model, None, device, "float32"), space).by_word(words)
    if causal_model is not None:
        terms = Scorer(causal_model_of(causal_model, None, device, "float32"), space).by_word(words)
        scores["log_p_closing"] = [[*[0.0] * (len(t) - 2), t[-1]] for t in terms]
        scores["log_p"] = [t[:-1] + closing for t, closing in zip(terms, scores["log_p_closing"])]
    if not by_word:
        return pd.DataFrame({"sentence": texts} | {name: list(map(sum, values)) for name, values in scores.items()})
    table = pd.DataFrame({"sentence": texts, "position": [range(1, len(w) + 1) for w in words], "word": words} | scores)
    return table.explode(list(table.columns[1:]), ignore_index=True).infer_objects()
