"""Each sentence sampler, on a real small model, against its enumerated law."""

from functools import partial

import numpy as np
import pytest
import stock
from laws import CAUSAL, TINY, WrongLaw, assert_law, assert_means

import samplers as s
from pipeline.stages.models import causal_model_of, masked_model_of
from samplers.lm.causal_mh import CausalMetropolis
from samplers.lm.exact_draws import ExactDraws
from samplers.lm.growth import Growth, Request, Scorer
from samplers.lm.masked_mh import MaskedMetropolis
from samplers.lm.space import Space
from samplers.lm.starts import random_sentences
from samplers.lm.vocabulary import Shaping
from samplers.lm.word_gibbs import MaskedConditionals, WordGibbs
from samplers.lm.word_proposals import ListedWords, SpelledWords
from samplers.scans import SCANS

SINGLE = ["good", "bad", "and"]
PIECES = ["good", "cats", "it's", "doggy"]  # one to three pieces in BERT
UNEQUAL = ["No", "No-one", "I'm", "Hmm"]  # one to three in GPT-2, and one word is the start of another


@pytest.fixture(scope="module")
def masked():
    return masked_model_of(TINY, None, "cpu", "float32")


@pytest.fixture(scope="module")
def causal():
    return causal_model_of(CAUSAL, None, "cpu", "float32")


def gibbs_draws(masked, template, scan, temperature, before=""):
    target = MaskedConditionals(masked, Space.of(None, template, SINGLE, before=before), temperature)
    chains = s.Chains(target.dispersed(s.Streams.seeded(1, 200)), s.Streams.seeded(0, 200))
    draws = s.draw(s.Sweeper(WordGibbs(target), s.Scan(target.free, scan)), chains, s.Schedule(30, 10))
    return np.array([target.to_words(chain) for chain in draws])


@pytest.mark.parametrize("scan", SCANS)
@pytest.mark.parametrize(
    ("template", "temperature", "before"), [("_ _ _.", 1.0, ""), ("_, doggedly _!", 1.6, "oh well.")]
)
def test_gibbs(masked, template, temperature, before, scan):
    law = stock.gibbs_law(template, SINGLE, scan, temperature, before)
    assert_law(gibbs_draws(masked, template, scan, temperature, before), law)


def test_gibbs_held_against_another_scans_law_fails(masked):
    with pytest.raises(WrongLaw):
        assert_law(gibbs_draws(masked, "_ _ _.", "systematic", 1.0), stock.gibbs_law("_ _ _.", SINGLE, "random", 1.0))


def mh_draws(kernel, pieces, space, reaches, scan, chains, sweeps, burn_in):
    start = random_sentences(pieces, space, reaches, s.Streams.seeded(1, chains))
    sweeper = s.Sweeper(kernel, s.Scan(space.free, scan))
    return s.draw(sweeper, s.Chains(start, s.Streams.seeded(0, chains)), s.Schedule(sweeps, burn_in))


def check_masked_mh(masked, template, lexicon, temperature, raw=False, scan="systematic", shaping=None):
    space = Space.of(None, template, lexicon)
    kernel = MaskedMetropolis(masked, space, temperature, raw, shaping)
    draws = mh_draws(kernel, masked.pieces, space, kernel.reaches, scan, 64, 25, 45)
    assert_law(draws, stock.law_of(partial(stock.masked_score, raw=raw), template, lexicon, temperature))
    assert np.allclose(kernel.memory["energy"], kernel.energy.totals(draws[:, -1]), atol=1e-3)


@pytest.mark.parametrize(
    "case",
    [
        ("_ _.", PIECES, 1.0),
        ("_ likes _!", PIECES, 3.0, False, "random"),
        ("_ _.", SINGLE, 1.0, True, "permutation"),
        ("_ so _.", SINGLE, 2.0, True),
        ("_ _.", SINGLE, 1.5, False, "systematic", Shaping(3.0, top_k=2, top_p=0.95)),
    ],
)
def test_masked_mh(masked, case):
    check_masked_mh(masked, *case)


def test_masked_mh_without_the_hastings_term_fails(masked, monkeypatch):
    propose = ListedWords.propose
    monkeypatch.setattr(ListedWords, "propose", lambda *given: (propose(*given)[0], np.zeros(len(given[2]))))
    with pytest.raises(WrongLaw):
        check_masked_mh(masked, "_ _.", SINGLE, 1.5)


def test_open_word_proposals_keep_the_law(masked, monkeypatch):
    """The open set is cut down to four words, and the proposal to their pieces, so that the law can be listed."""
    words, template = ["good", "dog", "doggy", "goodgy"], "the _ ran."
    space = Space.of(None, template, is_open=True)
    shut = np.ones(masked.checkpoint.config.vocab_size, bool)
    shut[[token for word in words for token in masked.pieces.word(word, False).ids]] = False
    kernel = MaskedMetropolis(
        masked,
        space,
        8.0,
        shaping=lambda logits: (logits / 8).masked_fill(stock.torch.tensor(shut), -np.inf).log_softmax(1),
    )
    monkeypatch.setattr(SpelledWords, "reaches", lambda self, slot, text: text in words)

    def check():
        start = np.array([["the", "good", "ran."]] * 64, space.dtype)
        assert_law(
            s.sample(kernel, start, 30, burn_in=35, clamped=[0, 2]),
            stock.law_of(stock.masked_score, template, words, 8.0),
        )

    check()
    fill = SpelledWords._fill  # plant: leave out the probability of the number of pieces
    monkeypatch.setattr(
        SpelledWords, "_fill", lambda *given: fill(*given) - np.log(0.35) * np.array(list(map(len, given[3])))
    )
    with pytest.raises(WrongLaw):
        check()


def check_causal_mh(causal, template, temperature, scan="systematic", before="", after="", whole=True, burn_in=0):
    """With no burn-in the chains start from the law itself, and must keep it while they move."""
    space = Space.of(None, template, UNEQUAL, before=before, after=after)
    kernel = CausalMetropolis(causal, space, temperature, whole)
    law = stock.law_of(partial(stock.causal_score, before=before, after=after), template, UNEQUAL, temperature)
    weights = np.ones(len(law)) if burn_in else np.array(list(law.values()))
    start = np.array(list(law), space.dtype)[s.Categorical(weights).sample(s.Streams.seeded(1, 200))]
    draws = s.sample(
        kernel, start, 6, burn_in=burn_in, scan=scan, clamped=np.setdiff1d(range(len(start[0])), space.free).tolist()
    )
    assert_law(draws, law)
    assert (draws != start[:, None]).any((1, 2)).mean() > 0.1


@pytest.mark.parametrize(
    "case",
    [
        ("_ _.", 1.0, "systematic", "", "", True, 14),
        ("_ said _!", 2.5, "random"),
        ("_ _.", 0.8, "permutation", "Who?", "Fine."),
        ("_ _.", 2.0, "systematic", "", "", False),
    ],
)
def test_causal_mh(causal, case):
    check_causal_mh(causal, *case)


def check_exact(causal, template):
    draws = ExactDraws(causal, Space.of(None, template, UNEQUAL)).many(1000, s.Streams.seeded(0, 100))
    assert_law(draws.reshape(100, 10, -1), stock.law_of(stock.causal_score, template, UNEQUAL))


@pytest.mark.parametrize("template", ["_ _.", "_ said _!"])
def test_exact_by_enumeration(causal, template):
    check_exact(causal, template)


def check_rejection(causal, monkeypatch):
    """A lexicon this small would be hopeless under the usual bound, so the test passes the true largest weight."""
    space = Space.of(None, "_ _.", UNEQUAL)
    growth = Growth(causal, space)
    grown = growth.grow([Request(words) for words in space.sentences(99).tolist()], s.Streams.seeded(0, 16))
    largest = max(growth.log_weight(g.log_p, g.log_q) for g in grown)
    assert largest <= growth.log_weight_bound()
    monkeypatch.setattr("samplers.lm.exact_draws.MOST_ENUMERATED", 0)
    monkeypatch.setattr(Growth, "log_weight_bound", lambda self: largest)
    check_exact(causal, "_ _.")


def test_exact_by_rejection(causal, monkeypatch):
    check_rejection(causal, monkeypatch)


def test_masking_without_its_correction_fails(causal, monkeypatch):
    whole = Growth.whole
    monkeypatch.setattr(Growth, "whole", lambda self, floor=0: whole(self))
    with pytest.raises(WrongLaw):
        check_rejection(causal, monkeypatch)


def test_causal_mh_without_the_hastings_term_fails(causal, monkeypatch):
    monkeypatch.setattr(Growth, "log_weight", lambda self, log_p, log_q: log_p.sum(-1) / self.temperature)
    with pytest.raises(WrongLaw):
        check_causal_mh(causal, "_ _.", 2.0)


def test_dropping_the_closing_term_fails(causal, monkeypatch):
    """A full stop often goes on after 'U.S' or 'www', and seldom after 'No'."""
    lexicon = ["No", "www", "U"]
    law = stock.law_of(stock.causal_score, "_.", lexicon)

    def check():
        draws = ExactDraws(causal, Space.of(1, None, lexicon)).many(4000, s.Streams.seeded(0, 4000))
        assert_law(draws.reshape(400, 10, 1), law)

    def no_closing(self, now):
        return 0.0
        yield

    check()
    monkeypatch.setattr(Scorer, "_closing", no_closing)
    with pytest.raises(WrongLaw):
        check()


def test_open_words_have_the_models_own_odds(causal):
    """On the full vocabulary, a sentence's share of all tries is its probability over the bound."""
    growth = Growth(causal, Space.of(None, "Thank you very _", is_open=True))
    bound, rng = growth.log_weight_bound(), s.Streams.seeded(0, 3000)
    grown = growth.grow([growth.whole(bound + floor) for floor in np.log(rng.uniform())], rng)
    texts = np.array([" ".join(g.words) if g else "" for g in grown]).reshape(100, 30, 1)
    wanted = ["Thank you very much.", "Thank you very much!"]
    assert_means(texts == wanted, np.exp([stock.causal_score(text) - bound for text in wanted]))
