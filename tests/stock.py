"""The sentence laws, from stock transformers and the definitions alone."""

from functools import cache
from itertools import product

import numpy as np
import torch
from laws import CAUSAL, TINY, sweep_matrix
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer


@cache
def load(name):
    model = (AutoModelForCausalLM if name == CAUSAL else AutoModelForMaskedLM).from_pretrained(name)
    return AutoTokenizer.from_pretrained(name), model.requires_grad_(False)


def sentences(template, lexicon):
    choices = [[item.replace("_", word) for word in lexicon] if "_" in item else [item] for item in template.split()]
    return list(product(*choices))


@cache
def masked_score(text, raw=False, name=TINY):
    tokenizer, model = load(name)
    encoded = tokenizer(text)
    ids, groups, total = encoded.input_ids, encoded.word_ids(), 0.0
    for at in range(1, len(ids) - 1):
        row = [tokenizer.mask_token_id if j >= at and groups[j] == groups[at] else t for j, t in enumerate(ids)]
        logits = model(torch.tensor([row])).logits[0, at]
        total += float((logits if raw else logits.log_softmax(0))[ids[at]])
    return total


@cache
def _closers():
    tokenizer = load(CAUSAL)[0]
    return [i for i in range(len(tokenizer)) if i == tokenizer.eos_token_id or tokenizer.decode([i])[:1].isspace()]


@cache
def causal_score(text, before="", after=""):
    tokenizer, model = load(CAUSAL)
    ids = [tokenizer.bos_token_id, *tokenizer(" ".join(filter(None, [before, text, after]))).input_ids]
    log_probs = model(torch.tensor([ids])).logits[0].log_softmax(-1)
    total = sum(float(log_probs[at, ids[at + 1]]) for at in range(len(tokenizer(before).input_ids), len(ids) - 1))
    return total + (0 if after else float(log_probs[-1, _closers()].logsumexp(0)))


def law_of(score, template, lexicon, temperature=1.0):
    states = sentences(template, lexicon)
    logs = np.array([score(" ".join(state)) for state in states]) / temperature
    return dict(zip(states, np.exp(logs - logs.max())))


def gibbs_law(template, lexicon, scan, temperature, before=""):
    tokenizer, model = load(TINY)
    states, matrices = sentences(template, lexicon), []
    for site, item in enumerate(template.split()):
        if "_" in item:
            matrices.append(np.zeros((len(states), len(states))))
            for row, state in enumerate(states):
                ids = tokenizer(
                    " ".join([before, *state[:site], item.replace("_", "[MASK]"), *state[site + 1 :]])
                ).input_ids
                logits = model(torch.tensor([ids])).logits[0, ids.index(tokenizer.mask_token_id)]
                successors = [states.index((*state[:site], item.replace("_", w), *state[site + 1 :])) for w in lexicon]
                matrices[-1][row, successors] = (
                    logits[tokenizer.convert_tokens_to_ids(lexicon)].double() / temperature
                ).softmax(0)
    return dict(zip(states, np.linalg.matrix_power(sweep_matrix(matrices, scan), 4096)[0]))
