"""Stand-ins for operators that exist on one kind of device only, or that take a workspace.

Each gets the arguments by their names. A result that has no counterpart is None, or left out.
"""

from __future__ import annotations

import functools
import math
from typing import Any, Callable, Dict

import torch

Arguments = Dict[str, Any]

aten = torch.ops.aten

_LSTM = 2


def _gradients(
    function: Callable[..., Any], inputs: list[Any], output_gradients: list[Any]
) -> list[Any]:
    """The backward of a stand-in, which needs none of what the recorded forward had saved."""
    leaves = [each.detach().requires_grad_() if each is not None else None for each in inputs]
    with torch.enable_grad():
        pairs = [pair for pair in zip(function(*leaves), output_gradients) if pair[1] is not None]
    wanted = [leaf for leaf in leaves if leaf is not None]
    found = iter(torch.autograd.grad([p[0] for p in pairs], wanted, [p[1] for p in pairs]))
    return [next(found) if leaf is not None else None for leaf in leaves]


def _convolution(a: Arguments) -> Any:
    transposed = "output_padding" in a
    extra = a["output_padding"] if transposed else [0] * len(a["stride"])
    geometry = (a["stride"], a["padding"], a["dilation"], transposed, extra, a["groups"])
    return aten.convolution(a["self"], a["weight"], a.get("bias"), *geometry)


def _convolution_relu(a: Arguments) -> Any:
    result = _convolution(a)
    if "z" in a:
        result += a["z"] * (1 if a.get("alpha") is None else a["alpha"])
    return result.relu()


def _batch_norm(a: Arguments) -> Any:
    tensors = (a[name] for name in ("input", "weight", "bias", "running_mean", "running_var"))
    momentum = a["exponential_average_factor"]
    return aten.native_batch_norm(*tensors, a["training"], momentum, a["epsilon"])


def _batch_norm_backward(a: Arguments) -> Any:
    """What cuDNN calls save_var is the inverse of the standard deviation."""
    names = "grad_output input weight running_mean running_var save_mean save_var".split()
    return aten.native_batch_norm_backward(*(a[n] for n in names), True, a["epsilon"], [True] * 3)


def _attend(a: Arguments, ends_align: bool, query: Any, key: Any, value: Any, bias: Any) -> Any:
    groups = query.size(-3) // key.size(-3)
    key, value = (each.repeat_interleave(groups, -3) for each in (key, value))
    scale = 1 / math.sqrt(query.size(-1)) if a.get("scale") is None else a["scale"]
    scores = query @ key.transpose(-2, -1) * scale
    if bias is not None:
        scores = scores + bias
    if a.get("is_causal"):
        rows, columns = scores.shape[-2:]
        seen = torch.ones(rows, columns, dtype=torch.bool, device=scores.device)
        scores = scores.masked_fill(~seen.tril(columns - rows if ends_align else 0), -math.inf)
    # From when PyTorch has this, a row that is all masked gives zeros and not NaN.
    softmax = getattr(aten, "_safe_softmax", torch.softmax)
    return softmax(scores, -1) @ value, scores.logsumexp(-1)


def _bias_of(a: Arguments) -> Any:
    return a.get("attn_bias", a.get("attn_mask"))


def _attention(ends_align: bool, has_plain_sums: bool, a: Arguments) -> Any:
    results = _attend(a, ends_align, a["query"], a["key"], a["value"], _bias_of(a))
    return results if has_plain_sums else results[:1]


def _attention_backward(ends_align: bool, a: Arguments) -> Any:
    inputs = [a["query"], a["key"], a["value"], _bias_of(a)]
    gradient = a.get("grad_out", a.get("grad_out_"))
    return _gradients(functools.partial(_attend, a, ends_align), inputs, [gradient])


def _lstm(a: Arguments, inputs: Any, *tensors: Any) -> Any:
    input_weight, state_weight, input_bias, state_bias, hidden, cell = tensors
    if a["mode"] != _LSTM:
        raise NotImplementedError("only LSTMs have a stand-in")
    bias = input_bias + state_bias if a["has_biases"] else 0
    outputs = []
    for row in inputs.flip(0) if a["reverse"] else inputs:
        gates = row @ input_weight.t() + hidden @ state_weight.t() + bias
        enter, forget, candidate, leave = gates.chunk(4, -1)
        cell = forget.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
        hidden = leave.sigmoid() * cell.tanh()
        outputs.append(hidden)
    return torch.stack(outputs[::-1] if a["reverse"] else outputs), hidden, cell


def _lstm_tensors(a: Arguments) -> list[Any]:
    """The forward and the backward name them differently, but have them in one order."""
    tensors = list(a.values())[:7]
    return tensors if a["has_biases"] else [*tensors[:3], None, None, *tensors[5:]]


def _lstm_backward(a: Arguments) -> Any:
    gradients = [a["grad_output"], a["grad_hy"], a["grad_cy"]]
    return _gradients(functools.partial(_lstm, a), _lstm_tensors(a), gradients)


def _ctc_loss_backward(a: Arguments) -> Any:
    names = ("targets", "input_lengths", "target_lengths", "blank", "zero_infinity")
    rest = [a[name] for name in names if name in a]
    return _gradients(lambda x: aten._ctc_loss(x, *rest), [a["log_probs"]], [a["grad"]])


def _softmax(function: Any, a: Arguments) -> Any:
    return function(a["self"], a["dim"])


STAND_INS: dict[str, Callable[[Arguments], Any]] = {
    "aten::cudnn_convolution": _convolution,
    "aten::cudnn_convolution_transpose": _convolution,
    "aten::cudnn_convolution_relu": _convolution_relu,
    "aten::cudnn_convolution_add_relu": _convolution_relu,
    "aten::miopen_convolution": _convolution,
    "aten::miopen_convolution_transpose": _convolution,
    "aten::cudnn_batch_norm": _batch_norm,
    "aten::miopen_batch_norm": _batch_norm,
    "aten::cudnn_batch_norm_backward": _batch_norm_backward,
    "aten::miopen_batch_norm_backward": _batch_norm_backward,
    "aten::mkldnn_rnn_layer": lambda a: _lstm(a, *_lstm_tensors(a)),
    "aten::mkldnn_rnn_layer_backward": _lstm_backward,
    "aten::_ctc_loss_backward": _ctc_loss_backward,
    "aten::_pin_memory": lambda a: a["self"].clone(),
    "aten::log_sigmoid_backward": lambda a: a["grad_output"] * (-a["self"]).sigmoid(),
    "aten::_safe_softmax": lambda a: a["self"]
    .softmax(a["dim"])
    .masked_fill((a["self"] == -math.inf).all(a["dim"], True), 0),
    # Only a GPU has half_to_float.
    "aten::_softmax": functools.partial(_softmax, torch.softmax),
    "aten::_log_softmax": functools.partial(_softmax, torch.log_softmax),
}

# In a causal mask that is not square, FlashAttention lets the last row see all. The other two pad
# their logarithms of sums.
for _name, _ends_align in (
    ("flash_attention", True),
    ("flash_attention_for_cpu", False),
    ("efficient_attention", False),
    ("cudnn_attention", False),
):
    _name = "aten::_scaled_dot_product_" + _name
    STAND_INS[_name] = functools.partial(_attention, _ends_align, "flash" in _name)
    STAND_INS[_name + "_backward"] = functools.partial(_attention_backward, _ends_align)
