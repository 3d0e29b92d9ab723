"""The sentence stage's settings, checked and read before any model loads."""

from typing import Any

from pipeline.readers.sentences import read_lexicon, read_sentences
from pipeline.readers.text import is_file, kind_of, read_text
from pipeline.schema import SentencesConfig
from samplers.errors import InputError, unknown
from samplers.lm.space import Space

CAUSAL = ("mh_causal", "exact")
# Burn-in and sweeps that take a minute or a few on two cores.
LENGTHS = {"gibbs": (20, 60), "mh_pll": (10, 30), "mh_raw": (10, 30), "mh_causal": (4, 16), "exact": (0, 10)}
VOCABULARIES = ("auto", "single_tokens", "open")
NAMED_STARTS = ("dispersed", "random", "masks", "exact")


def _texts(values: Any, key: str) -> list[str]:
    if not isinstance(values, list):
        raise InputError(f"sentences.{key} must be a list or a file.")
    for value in values:
        if not isinstance(value, str):
            raise InputError(
                f"sentences.{key} holds {value!r}, which was not read as text. "
                f"""Put it in quotes, as in 'sentences.{key}=["1984","true"]'."""
            )
    return values


def _names_file(value: str) -> bool:
    return is_file(value) or (len(value.split()) == 1 and kind_of(value) in (".txt", ".csv", ".tsv", ".conllu"))


def _context(context: Any) -> list[str]:
    """The text before and after: from a mapping, a pair, or one text that comes before."""
    if isinstance(context, dict):
        for key in set(context) - {"before", "after"}:
            raise unknown("key in sentences.context", key, ["before", "after"])
        context = [context.get("before"), context.get("after")]
    pair = context if isinstance(context, list) else [context, None]
    if len(pair) != 2:
        raise InputError("sentences.context takes two texts: {before: ..., after: ...}.")
    return _texts(["" if text is None else text for text in pair], "context")


def complete(settings: SentencesConfig) -> None:
    """Check the names, and fill in the lengths that were left open."""
    if settings.sampler not in LENGTHS:
        raise unknown("sentences.sampler", settings.sampler, LENGTHS)
    if settings.vocabulary not in VOCABULARIES:
        raise unknown("sentences.vocabulary", settings.vocabulary, VOCABULARIES)
    if settings.sampler == "exact" and settings.temperature != 1:
        raise InputError("sampler=exact draws at temperature 1 only. Use mh_causal for others.")
    if (settings.top_p or 0) > 1:
        raise InputError(f"sentences.top_p must be at most 1, not {settings.top_p}.")
    shaped = (settings.top_k, settings.top_p, settings.proposal_temperature) != (None, None, None)
    if shaped and settings.sampler not in ("mh_pll", "mh_raw"):
        raise InputError("top_k, top_p and proposal_temperature shape the proposals of mh_pll and mh_raw only.")
    burn_in, sweeps = LENGTHS[settings.sampler]
    settings.burn_in = burn_in if settings.burn_in is None else settings.burn_in
    settings.sweeps = sweeps if settings.sweeps is None else settings.sweeps


def space_of(settings: SentencesConfig) -> Space:
    lexicon, template, causal = settings.lexicon, settings.template, settings.sampler in CAUSAL
    if lexicon is not None:
        lexicon = read_lexicon(lexicon) if isinstance(lexicon, str) else _texts(lexicon, "lexicon")
    if template is not None and _names_file(template):
        template = read_text(template)
    is_open = settings.vocabulary == "open" or (settings.vocabulary == "auto" and causal)
    if is_open and settings.sampler in ("gibbs", "mh_raw"):
        raise InputError(
            f"sampler={settings.sampler} needs single-token words. For open words use mh_pll or mh_causal."
        )
    space = Space.of(settings.words, template, lexicon, is_open, *_context(settings.context))
    if causal and not is_open and lexicon is None:
        raise InputError(f"sampler={settings.sampler} takes open words or a lexicon, not vocabulary=single_tokens.")
    return space


def starting_sentences(init: Any) -> list[str] | None:
    """None for a start that is asked for by name."""
    if init in NAMED_STARTS:
        return None
    if not isinstance(init, str):
        return _texts(init, "init") or None
    if len(init.split()) == 1 and init.isalpha() and not is_file(init):
        raise unknown("sentences.init", init, NAMED_STARTS)
    return read_sentences(init) if _names_file(init) else [init]
