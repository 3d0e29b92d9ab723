"""Linear layers for inference: weights packed once for oneDNN, or quantized to 8 bits."""

import platform
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

from samplers.streams import Array

HALVINGS = 4
ROOT_HALF = np.float32(0.5**0.5)


def can_pack(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")


class Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, gelu: bool = False) -> None:
        super().__init__()
        self.packed = can_pack(weight.device) and (
            weight.dtype == torch.float32
            or (weight.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
        )
        self.matrix = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 256) if self.packed else weight
        self.offset, self.gelu = bias, gelu

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        if self.packed and residual is not None:
            return torch.ops.mkldnn._linear_pointwise.binary(x, residual, self.matrix, self.offset, "add")
        if self.packed:
            activation: tuple[str, list[float], str] = ("gelu", [], "none") if self.gelu else ("none", [], "")
            return torch.ops.mkldnn._linear_pointwise(x, self.matrix, self.offset, *activation)
        return _finish(functional.linear(x, self.matrix, self.offset), self.gelu, residual)


def _finish(out: Tensor, gelu: bool, residual: Tensor | None) -> Tensor:
    out = torch.ops.aten.gelu_(out) if gelu else out
    return out if residual is None else out.add_(residual)


@njit(cache=True, fastmath=True)
def _spread(row: Array) -> None:
    """A Hadamard transform across the row's blocks, in place. It shares each outlier among them."""
    half = len(row)
    for _ in range(HALVINGS):
        if half % 2:
            break
        half //= 2
        for start in range(0, len(row), 2 * half):
            left, right = row[start : start + half], row[start + half : start + 2 * half]
            for j in range(half):
                left[j], right[j] = (left[j] + right[j]) * ROOT_HALF, (left[j] - right[j]) * ROOT_HALF


@njit(cache=True, fastmath=True)
def _quantize_rows(x: Array, centre: Array, shrink: Array, out: Array, scales: Array) -> None:
    """Unsigned bytes around 128, with a scale per row."""
    row = np.empty(x.shape[1], np.float32)
    bits = row.view(np.int32)
    for i in range(len(x)):
        for j in range(len(row)):
            row[j] = (x[i, j] - centre[j]) * shrink[j]
        _spread(row)
        top = np.int32(1)  # the bits of magnitudes order as they do, and an integer maximum vectorizes
        for j in range(len(row)):
            top = max(top, np.int32(bits[j] & np.int32(0x7FFFFFFF)))
        scales[i, 0] = max(np.int32(top).view(np.float32), np.float32(1e-20)) / np.float32(127)
        inverse = np.float32(1) / scales[i, 0]
        for j in range(len(row)):
            out[i, j] = np.uint8(np.int32(row[j] * inverse + np.float32(128.5)))


class Int8Linear(nn.Module):
    """8-bit weights and activations, with a scale per output and per token.

    The first batch calibrates, in float32: inputs are centred, and channels with large inputs hand part
    of their range to the weights, as in SmoothQuant (Xiao et al. 2023). Inputs and weights then take the
    same rotation, which keeps their product and halves the rounding error.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, gelu: bool = False) -> None:
        super().__init__()
        self.matrix, self.gelu, self.calibrated = weight.detach(), gelu, False
        self.offset = torch.zeros(len(weight)) if bias is None else bias.detach()

    def _calibrate(self, x: Tensor) -> None:
        centre = x.mean(0)
        spread = (x - centre).pow(4).mean(0).pow(0.25)
        smooth = ((spread + 0.3 * spread.mean()) / self.matrix.pow(2).mean(0).sqrt().clamp(min=1e-6)).sqrt()
        weight = (self.matrix * smooth).contiguous()
        for row in weight.numpy():
            _spread(row)
        self.offset = self.offset + self.matrix @ centre
        self.scales = weight.abs().amax(1).clamp(min=1e-12) / 127
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.matrix = torch.ops.onednn.qlinear_prepack((weight / self.scales[:, None]).round().to(torch.int8), None)
        self.centre, self.shrink, self.calibrated = centre.numpy(), (1 / smooth).numpy(), True

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        rows = x.reshape(-1, x.shape[-1]).contiguous()
        if self.calibrated:
            quantized, scales = torch.empty(rows.shape, dtype=torch.uint8), torch.empty(len(rows), 1)
            _quantize_rows(rows.numpy(), self.centre, self.shrink, quantized.numpy(), scales.numpy())
            out = torch.ops.onednn.qlinear_pointwise(
                quantized, 1.0, 128, self.matrix, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
            )
            torch.addcmul(self.offset, out, scales, out=out)
        else:
            out = functional.linear(rows, self.matrix, self.offset)
            self._calibrate(rows)
        return _finish(out.view(*x.shape[:-1], -1), self.gelu, residual)


def replace_linears(module: nn.Module, kind: Any) -> None:
    for name, child in module.named_children():
        if type(child) is nn.Linear or type(child) is Conv1D:
            setattr(module, name, kind(child.weight.T if type(child) is Conv1D else child.weight, child.bias))
        else:
            replace_linears(child, kind)
