"""Three ways from masked rows to features, the input of a model's output layer. Fastest first.

Each takes the stock model apart, and is checked against an untouched copy before it is used.
"""

from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from samplers.lm.linear import replace_linears

_BERT = (
    "encoder.layer",
    "attention.self.query attention.self.key attention.self.value attention.output.dense "
    "attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm",
)
_DISTILBERT = (
    "transformer.layer",
    "attention.q_lin attention.k_lin attention.v_lin attention.out_lin sa_layer_norm ffn.lin1 ffn.lin2 "
    "output_layer_norm",
)
_ROBERTA_HEAD = "lm_head.dense lm_head.layer_norm"
# Where each family keeps its layers, their parts, and the parts of its head.
LAYOUTS = {
    "bert": (*_BERT, "cls.predictions.transform.dense cls.predictions.transform.LayerNorm"),
    "distilbert": (*_DISTILBERT, "vocab_transform vocab_layer_norm"),
    "roberta": (*_BERT, _ROBERTA_HEAD),
    "xlm-roberta": (*_BERT, _ROBERTA_HEAD),
    "camembert": (*_BERT, _ROBERTA_HEAD),
}


class _Layer(nn.Module):
    def __init__(self, parts: tuple[Any, ...], heads: int, linear: Any, last: bool) -> None:
        super().__init__()
        query, key, value, merge, self.first_norm, widen, narrow, self.second_norm = parts
        fused = [key, value] if last else [query, key, value]
        self.project = linear(torch.cat([p.weight for p in fused]), torch.cat([p.bias for p in fused]))
        self.query = linear(query.weight, query.bias) if last else None
        self.merge, self.narrow = linear(merge.weight, merge.bias), linear(narrow.weight, narrow.bias)
        self.widen, self.heads = linear(widen.weight, widen.bias, gelu=True), heads

    def forward(self, x: Tensor, positions: Tensor) -> Tensor:
        rows, tokens, width = x.shape
        *queries, key, value = self.project(x).view(rows, tokens, -1, self.heads, width // self.heads).unbind(2)
        if self.query is not None:  # of the last layer, only the masked position is needed
            x = x[torch.arange(rows, device=x.device), positions][:, None]
            queries = [self.query(x).view(rows, 1, self.heads, -1)]
        mixed = functional.scaled_dot_product_attention(*(t.transpose(1, 2) for t in (*queries, key, value)))
        x = self.first_norm(self.merge(mixed.transpose(1, 2).reshape(x.shape), x))
        return self.second_norm(self.narrow(self.widen(x), x))


class Fused(nn.Module):
    """BERT and its close kin, with fused projections and a last layer for the masked position alone."""

    def __init__(self, model: Any, linear: Any) -> None:
        super().__init__()
        layers_at, parts, head = LAYOUTS[model.config.model_type]
        layers, heads = attrgetter(layers_at)(model.base_model), model.config.num_attention_heads
        self.embeddings, self.output = model.base_model.embeddings, model.get_output_embeddings()
        self.layers = nn.ModuleList(
            _Layer(attrgetter(*parts.split())(layer), heads, linear, layer is layers[-1]) for layer in layers
        )
        self.dense, self.norm = attrgetter(*head.split())(model)

    def forward(self, ids: Tensor, positions: Tensor) -> Tensor:
        x = self.embeddings(input_ids=ids)
        for layer in self.layers:
            x = layer(x, positions)
        return self.norm(functional.gelu(self.dense(x[:, 0])))


class Trimmed(nn.Module):
    """The model's own layers, with its head applied at the masked position alone."""

    def __init__(self, model: Any, linear: Any) -> None:
        super().__init__()
        self.model, self.output = model, model.get_output_embeddings()
        for name, module in list(model.named_modules()):
            if module is self.output:
                model.set_submodule(name, nn.Identity())
        replace_linears(model.base_model, linear)
        model.base_model.register_forward_hook(self._keep_masked_position)

    def _keep_masked_position(self, module: Any, arguments: Any, output: Any) -> None:
        hidden = output.last_hidden_state
        output.last_hidden_state = hidden[torch.arange(len(hidden), device=hidden.device), self.positions][:, None]

    def forward(self, ids: Tensor, positions: Tensor) -> Tensor:
        self.positions = positions
        return self.model(input_ids=ids).logits[:, 0]


class Stock(nn.Module):
    """The untouched forward pass. Its features are the logits themselves."""

    output = None

    def __init__(self, model: Any, linear: Any = None) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, positions: Tensor) -> Tensor:
        return self.model(input_ids=ids).logits[torch.arange(len(ids), device=ids.device), positions]
