"""The sentence stage as users meet it."""

import re

import numpy as np
import pytest
import stock
import torch
import transformers
from laws import CAUSAL, TINY, assert_same_draws, summary

import pipeline
from pipeline.stages.models import causal_model_of, masked_model_of
from pipeline.stages.sentence_measures import read_corpus
from samplers import InputError, Streams
from samplers.lm.energies import Energy
from samplers.lm.growth import Growth
from samplers.lm.incompatibility import rectangles
from samplers.lm.masked import MaskedModel
from samplers.lm.space import OPEN_WORD, Space
from samplers.lm.starts import why_unreachable
from samplers.lm.word_gibbs import MaskedConditionals

BERT = "google-bert/bert-base-cased"
SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}


def small(*more, sweeps=2, chains=3):
    sizes = [f"sentences.chains={chains}", "sentences.burn_in=1", f"sentences.sweeps={sweeps}"]
    return ["stage=sentences", f"sentences.model={TINY}", f"sentences.causal_model={CAUSAL}", *sizes, *more]


def sentences_of(out):
    return pipeline.load(out, "sentences", "samples").sentence


def save_random_model(folder, tokenizer_of, kind=None, loader=transformers.AutoModelForMaskedLM, **sizes):
    """A real tokenizer, with a small model of its own or another architecture."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_of)
    config = (
        transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer))
        if kind
        else transformers.AutoConfig.from_pretrained(tokenizer_of)
    )
    config.update(sizes)
    torch.manual_seed(0)
    model = loader.from_config(config)
    for parameter in model.parameters():  # fresh biases are zero, which would hide one added twice
        parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    ("name", "kind", "sizes", "path"),
    [
        (BERT, None, SMALL, "fused"),
        (BERT, None, SMALL | {"hidden_act": "relu"}, "trimmed"),  # the check at load turns the fused path down
        (
            "distilbert/distilbert-base-uncased",
            None,
            {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64},
            "fused",
        ),
        ("FacebookAI/roberta-base", None, SMALL, "fused"),
        ("FacebookAI/xlm-roberta-base", None, SMALL, "fused"),
        (
            "answerdotai/ModernBERT-base",
            None,
            SMALL | {"layer_types": ["full_attention", "sliding_attention"]},
            "trimmed",
        ),
        (BERT, "mobilebert", {"num_hidden_layers": 1, "normalization_type": "layer_norm"}, "stock"),
    ],
)
def test_architectures_from_a_local_folder(tmp_path, name, kind, sizes, path):
    folder = save_random_model(tmp_path, name, kind, **sizes)
    model, (tokenizer, reference) = MaskedModel(folder, precision="float32"), stock.load(folder)
    target = MaskedConditionals(model, Space.of(4))
    state = target.from_masks(Streams.seeded(0, 4))
    texts = [" ".join(words) for words in target.to_words(state)]
    assert model.path == path
    assert all(
        re.fullmatch(r"(\S+ ){3}\S+\.", text) and not (model.pieces.cased and text[0].islower()) for text in texts
    )
    probs = target.conditional(state, np.arange(4)).probs
    for site, text in enumerate(texts):
        ids = tokenizer(text).input_ids
        ids[site + 1] = tokenizer.mask_token_id
        assert target.masked_rows(state, np.arange(4))[0][site].tolist() == ids
        tokens = target.vocabulary.tokens[min(site, 1)]
        expected = reference(torch.tensor([ids])).logits[0, site + 1, tokens[tokens >= 0]].softmax(0)
        assert np.abs(probs[site, tokens >= 0] - expected.numpy()).sum() < 1e-3


def test_published_pll_terms_and_the_default_model(run):
    energy = Energy(masked_model_of(BERT, None, "auto", "float32", False), Space.of())
    assert energy.term_values(energy.terms(["Hello", "world!"])) == pytest.approx([-6.1267, -5.5018, -0.7825], abs=1e-3)
    out = run(*small(f"sentences.model={BERT}", "sentences.precision=float32"))
    assert all(len(text.split()) == 7 and text[:-1].replace(" ", "").isalpha() for text in sentences_of(out))
    found = summary(out, "sentences")
    assert found.model_rows == found.updates == 3 * 3 * 7
    assert "depends on the scan" in found.law and len(found.model_revision) == 40


@pytest.mark.parametrize("precision", ["int8", "float16"])
def test_low_precision_is_measured_and_held_to_its_limit(precision, monkeypatch):
    try:
        model = MaskedModel(TINY, device="cpu", precision=precision)
    except InputError as refusal:  # CPUs without 8-bit dot products saturate
        assert precision == "int8" and "int8" in str(refusal)
        return
    assert model.precision == precision and 1e-5 < model.error < 0.02
    monkeypatch.setattr("samplers.lm.precision.LOSSY_ERROR", 1e-6)
    with pytest.raises(InputError, match="total variation"):
        MaskedModel(TINY, device="cpu", precision=precision)


def test_score():
    texts = ["It's unbelievably good, really!", "No."]
    table = pipeline.score(texts, TINY, CAUSAL)
    assert table.pll.tolist() == pytest.approx(list(map(stock.masked_score, texts)), abs=1e-3)
    assert table.log_p.tolist() == pytest.approx(list(map(stock.causal_score, texts)), abs=1e-3)
    words = pipeline.score(texts, TINY, CAUSAL, by_word=True)
    assert words.word.tolist() == " ".join(texts).split()
    assert np.allclose(words.groupby("sentence")[["pll", "log_p"]].sum(), table[["pll", "log_p"]])


def test_open_words_reach_real_sentences():
    growth = Growth(causal_model_of(CAUSAL, None, "auto", "auto"), Space.of(4, is_open=True))
    for text in ["It’s $3.50, “naïve” O'Neil?", "E-mail (me) 12:30; 50%!", "Über 東京 AT&T U.S."]:
        assert why_unreachable(text.split(), growth.space, growth.reaches) is None
    for text in ["it is so here.", "It is so here", "It -- so here.", f"It is {'o' * 25} here."]:
        assert why_unreachable(text.split(), growth.space, growth.reaches)


def test_most_of_the_treebank_is_reachable(data):
    growth = Growth(causal_model_of(CAUSAL, None, "auto", "auto"), Space.of(is_open=True))
    corpus = read_corpus(str(data / "corpus/en_ewt-ud-dev.conllu"), 7).tolist()
    assert len(corpus) == 88
    assert np.mean([why_unreachable(words, growth.space, growth.reaches) is None for words in corpus]) >= 0.8


@pytest.mark.parametrize(
    "more",
    [
        ["sentences.scan=random", "sentences.init=masks"],
        ["sentences.sampler=mh_pll", "sentences.top_k=50"],
        ["sentences.sampler=mh_pll", "sentences.vocabulary=open"],
        ["sentences.sampler=mh_raw"],
        ["sentences.sampler=mh_causal"],
        ["sentences.sampler=exact"],
    ],
)
def test_each_sampler_keeps_the_word_count_and_resumes_exactly(run, more):
    more = ["sentences.template='Thank you _ _'", *more]
    whole, part = run(*small(*more, sweeps=3, chains=2)), run(*small(*more, sweeps=1, chains=2))
    assert_same_draws(whole, run(*small(*more, "resume=true", sweeps=3, chains=2), out=part), "sentences")
    assert (
        sentences_of(whole).str.fullmatch(f"Thank you {OPEN_WORD}[,;:]? {OPEN_WORD}[.?!]".replace(r"\w", r"\S")).all()
    )


def test_typed_text_stays_text(run, write):
    template = "“It's” [MASK] ${x} café 1984, <script> _ _?"
    start = write("start.txt", template.replace("_", "good") + "\n")
    out = run(
        *small(f"sentences.template={write('t.txt', template)}", f"sentences.init={start}", "sentences.steps=3"),
        report=True,
    )
    assert all(text.startswith(template[:-4]) and text.endswith("?") for text in sentences_of(out))
    assert "<script>" not in (out / "report.html").read_text() and "&lt;script&gt;" in (out / "report.html").read_text()
    assert pipeline.load(out, "sentences", "steps").before[0] == "good"
    target = MaskedConditionals(masked_model_of(TINY, None, "auto", "auto", False), Space.of(None, template))
    assert (target.masked_rows(np.zeros((1, 8), int), np.array([6]))[0] == target.model.mask).sum() == 1


def test_measures(run, write):
    lexicon, template = ["good", "bad", "and"], "_ _ _."
    corpus = write(
        "corpus.csv",
        "id;Sentence\n" + "".join(f"1;{' '.join(w)}\n" for w in stock.sentences(template, [*lexicon, "so"])),
    )
    extras = [
        "words=3",
        "lexicon=[good,bad,and]",
        "exact_analysis=true",
        "rectangles=6",
        "coupling_pairs=8",
        "reference_draws=40",
        f"corpus={corpus}",
    ]
    out = run(*small(*(f"sentences.{extra}" for extra in extras), sweeps=10, chains=6), report=True)
    laws = pipeline.load(out, "sentences", "laws")
    assert np.allclose(laws.gibbs_random, list(stock.gibbs_law(template, lexicon, "random", 1).values()), atol=1e-4)
    assert pipeline.load(out, "sentences", "law_distances").total_variation.min() > 0.001
    assert pipeline.load(out, "sentences", "incompatibility").log_ratio_sum.abs().max() > 0.01
    assert pipeline.load(out, "sentences", "coupling").pairs[0] == 8
    distance = pipeline.load(out, "sentences", "distance").set_index(["reference", "measure"]).value
    assert distance["corpus", "reachable_share"] == 27 / 64 and distance["exact", "reachable_share"] == 1
    assert summary(out, "sentences").model_rows == summary(out, "sentences").updates


def test_rectangles_of_a_true_joint_sum_to_zero():
    from samplers.targets.factor_graph import FactorGraph

    target = FactorGraph([3, 3, 3], [((0, 1, 2), np.random.default_rng(0).random((3, 3, 3)))])
    states = target.dispersed(Streams.seeded(0, 30))
    _, far, total = rectangles(target, states, Streams.seeded(1, 30))
    assert ((far != states).sum(1) == 2).all() and np.allclose(total, 0)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["lexicon=[good,doggy]"], "splits 'doggy'"),
        (["lexicon=[good,Good]"], "cannot tell 'good' from 'Good'"),
        (["lexicon=[good,'🙂']"], "no tokens for '🙂'"),
        (["lexicon=[good,1.50]"], "quotes"),
        (["words=600"], "at most 512"),
        (["template='The _ _.'", "words=7"], "has 3 words"),
        (["template='No blanks here.'"], "no free word"),
        (["init='Too short.'"], "2 words, not 7"),
        (["init='a b c doggy e f g.'"], "'doggy' at word 4"),
        ([f"model={CAUSAL}"], "not a masked"),
        (["sampler=exact", f"causal_model={TINY}"], "not a causal"),
        (["model=./no/such/folder"], "Cannot load the model"),
        (["device=cuda:63"], "no such CUDA"),
        (["precision=int9"], "int8"),
        (["sampler=exact", "template='_ _ zebra _ quantum marmalade.'"], "mh_causal"),
    ],
)
def test_refusals(run, tmp_path, more, message):
    with pytest.raises(InputError, match=message):
        run(*small(*(f"sentences.{item}" for item in more)))
    assert not list(tmp_path.iterdir())


def test_a_missing_head_and_a_pickle_are_refused(tmp_path):
    with pytest.raises(InputError, match="head would be random"):
        MaskedModel(save_random_model(tmp_path, TINY, loader=transformers.AutoModel))
    (tmp_path / "model.safetensors").unlink()
    torch.save(stock.load(TINY)[1].state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors"):
        MaskedModel(str(tmp_path))


def test_logits_that_are_not_finite_stop_the_run_and_keep_its_draws(run, tmp_path, monkeypatch):
    features, calls = MaskedModel.same_length_features, iter(range(10**6))
    whole = run(*small(sweeps=40))
    monkeypatch.setattr(
        MaskedModel, "same_length_features", lambda *given: features(*given) * (1 if next(calls) < 100 else np.nan)
    )
    with pytest.raises(InputError, match="not finite"):
        run(*small(sweeps=40), out=tmp_path / "broken")
    kept = sentences_of(tmp_path / "broken")
    assert len(kept) >= 9 and kept.tolist() == sentences_of(whole)[: len(kept)].tolist()
