"""The five sentence samplers behind one face."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pipeline.schema import SentencesConfig
from pipeline.stages.models import causal_model_of, masked_model_of
from pipeline.stages.problem import Starter, scan_of
from samplers.lm.causal_mh import CausalMetropolis
from samplers.lm.exact_draws import ExactDraws
from samplers.lm.masked import MaskedModel
from samplers.lm.masked_mh import MaskedMetropolis
from samplers.lm.space import Space
from samplers.lm.starts import Reaches, random_sentences
from samplers.lm.vocabulary import Shaping
from samplers.lm.word_gibbs import MaskedConditionals, WordGibbs
from samplers.streams import Array
from samplers.sweeps import Sampler, Sweeper


@dataclass
class SentenceSampler:
    sampler: Sampler
    model: Any  # the one that defines the law
    law: str
    moves: str
    reaches: Reaches
    starts: dict[str, Starter] = field(default_factory=dict)  # by name, beside random words; they give words
    to_words: Callable[[Array], Array] = lambda states: states
    from_words: Callable[[Array], Array] = lambda words: words
    conditionals: MaskedConditionals | None = None

    def random_words(self, space: Space) -> Starter:
        if self.conditionals is not None:
            return lambda rng: self.to_words(self.conditionals.dispersed(rng))  # type: ignore[union-attr]
        return lambda rng: random_sentences(self.model.pieces, space, self.reaches, rng)


def _masked_model(settings: SentencesConfig) -> MaskedModel:
    return masked_model_of(settings.model, settings.revision, settings.device, settings.precision, settings.compile)


def _gibbs(settings: SentencesConfig, space: Space) -> SentenceSampler:
    target = MaskedConditionals(_masked_model(settings), space, settings.temperature)
    law = (
        f"The chain's own stationary law under the {settings.scan} scan, from the conditionals of {settings.model} "
        f"at T = {settings.temperature:g}. They fit no joint distribution, so the law depends on the scan."
    )
    sampler = Sweeper(WordGibbs(target), scan_of(settings, space.free))
    starts: dict[str, Starter] = {"masks": lambda rng: target.to_words(target.from_masks(rng))}
    return SentenceSampler(
        sampler, target.model, law, "Gibbs", target.reaches, starts, target.to_words, target.from_words, target
    )


def _masked_mh(settings: SentencesConfig, space: Space) -> SentenceSampler:
    raw, model = settings.sampler == "mh_raw", _masked_model(settings)
    shaping = Shaping(settings.proposal_temperature or settings.temperature, settings.top_k, settings.top_p)
    kernel = MaskedMetropolis(model, space, settings.temperature, raw, shaping)
    score = "sum of raw logits" if raw else "pseudo-log-likelihood"
    law = f"Proportional to exp(score / {settings.temperature:g}), the score being the {score} under {settings.model}."

    def from_masks(rng: Any) -> Array:
        target = MaskedConditionals(model, space, settings.temperature)
        return target.to_words(target.from_masks(rng)).astype(space.dtype)

    sampler = Sweeper(kernel, scan_of(settings, space.free))
    return SentenceSampler(sampler, model, law, "MH with masked-model proposals", kernel.reaches, {"masks": from_masks})


def _causal(settings: SentencesConfig, space: Space) -> SentenceSampler:
    model = causal_model_of(settings.causal_model, settings.revision, settings.device, settings.precision)
    law = (
        f"Proportional to P^(1/{settings.temperature:g}), P being the sentence's probability under "
        f"{settings.causal_model} " + ("in the given context." if space.before else "as a document's first sentence.")
    )
    if settings.sampler == "exact":
        draws = ExactDraws(model, space)
        return SentenceSampler(draws, model, law, "Independent draws", draws.growth.reaches)
    kernel = CausalMetropolis(model, space, settings.temperature)
    sampler = Sweeper(kernel, scan_of(settings, space.free))
    starts: dict[str, Starter] = {"exact": lambda rng: ExactDraws(model, space).draw(rng, {})[0]}
    return SentenceSampler(
        sampler, model, law, "MH that regrows spans and whole sentences", kernel.growth.reaches, starts
    )


BUILDERS = {"gibbs": _gibbs, "mh_pll": _masked_mh, "mh_raw": _masked_mh, "mh_causal": _causal, "exact": _causal}
