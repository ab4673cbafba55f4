"""What recording and replay both need to know about PyTorch's operators."""

from __future__ import annotations

import enum
from typing import Any, Iterator

import torch

from ._library import OPAQUE, UNREAD


class Role(enum.Enum):
    STEP = enum.auto()
    IGNORED = enum.auto()  # a view, or a question about sizes
    COMPOSITE = enum.auto()  # it is made of other operators
    FRESH = enum.auto()
    FROM_HOST = enum.auto()
    TO_HOST = enum.auto()
    COLLECTIVE = enum.auto()


def _names(text: str) -> frozenset[str]:
    return frozenset("aten::" + name for name in text.split())


_ROLES = {
    Role.FRESH: _names("empty empty_like empty_strided empty_permuted new_empty new_empty_strided"),
    Role.FROM_HOST: _names("lift_fresh set_ from_file"),
    Role.TO_HOST: _names("_local_scalar_dense equal allclose is_nonzero"),
    # Their schemas do not say that they only change how memory is looked at.
    Role.IGNORED: _names(
        "_unsafe_view unsafe_split unsafe_split_with_sizes unsafe_chunk lift resize_ resize_as_ "
        "t_ transpose_ squeeze_ unsqueeze_ as_strided_ detach_ swapaxes_ swapdims_ record_stream "
        "_efficientzerotensor _cudnn_init_dropout_state _cudnn_rnn_flatten_weight"
    ),
}
_COLLECTIVE_NAMESPACES = ("c10d", "_c10d_functional", "c10d_functional")

_TENSOR_OPTIONS = ("dtype", "layout", "device", "pin_memory", "memory_format", "generator")

# Of `self` these take only the layout.
_NOT_READING_SELF = _names(
    "copy_ fill_ zero_ _foreach_zero_ _foreach_copy_ zeros_like ones_like full_like rand_like "
    "randn_like randint_like new_zeros new_ones new_full normal_ uniform_ bernoulli_ random_ "
    "exponential_ cauchy_ geometric_ log_normal_"
)
# These do not read it when beta is 0.
_SCALING_SELF = _names("addmm addmm_ baddbmm baddbmm_ addbmm addbmm_ addmv addmv_ addr addr_")

# They write these when training, though their schemas do not say so.
_RUNNING_STATISTICS = ("running_mean", "running_var")
_BATCH_NORMS = _names(
    "native_batch_norm cudnn_batch_norm miopen_batch_norm _native_batch_norm_legit "
    "_batch_norm_with_update batch_norm_update_stats batch_norm_gather_stats "
    "batch_norm_gather_stats_with_counts"
)

# So do these with `noise`.
_RANDOM_SLOPES = _names("rrelu_with_noise rrelu_with_noise_")

# Workspaces, and results that only the operator's own backward can make sense of.
_OPAQUE_ARGUMENTS = frozenset(
    "workspace reserve reserveSpace dropout_state philox_seed philox_offset rng_state unused "
    "log_alpha".split()
)
_FIRST_OPAQUE_RESULT = {
    "aten::_batch_norm_no_update": 1,
    "aten::_batch_norm_with_update": 3,
    "aten::_ctc_loss": 1,
    "aten::_cudnn_rnn": 3,
    "aten::_efficient_attention_forward": 2,
    "aten::_embedding_bag": 1,
    "aten::_embedding_bag_forward_only": 1,
    "aten::_flash_attention_forward": 2,
    "aten::_linalg_det": 1,
    "aten::_linalg_slogdet": 2,
    "aten::_linalg_solve_ex": 1,
    "aten::_native_batch_norm_legit_no_training": 1,
    "aten::_scaled_dot_product_cudnn_attention": 2,
    "aten::_scaled_dot_product_efficient_attention": 2,
    "aten::_scaled_dot_product_flash_attention": 2,
    "aten::_scaled_dot_product_flash_attention_for_cpu": 2,
    "aten::_thnn_fused_gru_cell": 1,
    "aten::_thnn_fused_lstm_cell": 2,
    "aten::cudnn_batch_norm": 3,
    "aten::log_sigmoid_forward": 1,
    "aten::miopen_rnn": 3,
    "aten::mkldnn_rnn_layer": 3,
}

# These are allowed TF32 by the setting for matrix products, and by that for convolutions.
_PRODUCTS = _SCALING_SELF | _names("mm bmm _addmm_activation _native_multi_head_attention")
_CONVOLUTIONS = _names(
    "convolution _convolution convolution_backward cudnn_convolution cudnn_convolution_transpose "
    "cudnn_convolution_relu cudnn_convolution_add_relu _cudnn_rnn _cudnn_rnn_backward"
)


def _is_written(argument: Any) -> bool:
    return bool(argument.alias_info and argument.alias_info.is_write)


def _is_composite(name: str) -> bool:
    def has(key: str) -> bool:
        return bool(torch._C._dispatch_has_kernel_for_dispatch_key(name, key))

    if not torch._C._dispatch_has_kernel(name) or not has("CompositeImplicitAutograd"):
        return False
    return not any(has(key) for key in ("CPU", "CUDA", "CompositeExplicitAutograd"))


def _role_of(schema: Any) -> Role:
    for role, names in _ROLES.items():
        if schema.name in names:
            return role
    if schema.name.partition("::")[0] in _COLLECTIVE_NAMESPACES:
        return Role.COLLECTIVE
    if _is_composite(f"{schema.name}.{schema.overload_name}".rstrip(".")):
        return Role.COMPOSITE
    if any(_is_written(argument) for argument in schema.arguments):
        return Role.STEP
    results = [result for result in schema.returns if "Tensor" in str(result.type)]
    if schema.name.startswith("profiler::") or all(result.alias_info for result in results):
        return Role.IGNORED
    return Role.STEP


class Operator:
    """One overload, with all that can be worked out before it is called."""

    def __init__(self, function: Any) -> None:
        schema = function._schema
        self.name: str = schema.name
        self.overload: str = schema.overload_name
        self.role = _role_of(schema)
        self.is_own = self.name.startswith(("aten::", "prims::"))
        self.names: list[str] = [argument.name for argument in schema.arguments]
        self.defaults: dict[str, Any] = {
            each.name: each.default_value
            for each in schema.arguments
            if each.has_default_value() and each.name not in _TENSOR_OPTIONS
        }
        self.is_product = self.name in _PRODUCTS
        self.is_foreach = self.name.startswith("aten::_foreach_") and self.name.endswith("_")
        self.is_convolution = self.name in _CONVOLUTIONS
        self.may_draw = self.is_own and (
            "generator" in self.names or "nondeterministic_seeded" in str(function.tags)
        )
        self._is_batch_norm = self.name in _BATCH_NORMS
        self._first_opaque = _FIRST_OPAQUE_RESULT.get(self.name, len(schema.returns))
        self._has_one_result = len(schema.returns) == 1
        self._flags = {each.name: self._flags_of(each) for each in schema.arguments}
        self._written = self._find_written(schema)

    def _flags_of(self, argument: Any) -> int:
        if self.is_own and argument.name in _OPAQUE_ARGUMENTS:
            return OPAQUE
        if self.name == "aten::log_sigmoid_backward" and argument.name == "buffer":
            return OPAQUE
        if self.name in _NOT_READING_SELF and argument.name == "self":
            return UNREAD
        if self.name in _RANDOM_SLOPES and argument.name == "noise":
            return UNREAD
        return UNREAD if self.is_own and argument.kwarg_only and _is_written(argument) else 0

    def _find_written(self, schema: Any) -> list[str]:
        """The arguments that it writes and does not return."""
        returned = [each.alias_info.before_set for each in schema.returns if each.alias_info]
        written = [
            each.name
            for each in schema.arguments
            if _is_written(each) and each.alias_info.before_set not in returned
        ]
        if self._is_batch_norm:
            written += [n for n in _RUNNING_STATISTICS if n in self.names and n not in written]
        if self.name in _RANDOM_SLOPES:
            written = ["noise"]
        return written

    def input_flags(self, arguments: dict[str, Any]) -> dict[str, int]:
        if self.is_product and self.name in _SCALING_SELF and arguments.get("beta", 1) == 0:
            return {**self._flags, "self": UNREAD}
        return self._flags

    def outputs(self, arguments: dict[str, Any], result: Any) -> list[tuple[str, Any, int]]:
        """Each tensor that a call has written, with its name and its flags."""
        if self._has_one_result:
            found = [(name, tensor, 0) for name, tensor in results_of(result)]
        else:
            # What a batch norm saves when it is not training differs by device.
            is_idle = self._is_batch_norm and not arguments.get("training", True)
            first_opaque = 1 if is_idle else self._first_opaque
            found = [
                (name, tensor, OPAQUE if index >= first_opaque else 0)
                for index, item in enumerate(result or ())
                for name, tensor in tensors_in(f"out[{index}]", item)
            ]
        for written in self._written:
            is_unused = written == "noise" and not arguments.get("training")
            flags = OPAQUE if is_unused else self._flags[written] & OPAQUE
            tensors = tensors_in("out." + written, arguments.get(written))
            found += [(name, tensor, flags) for name, tensor in tensors]
        return found


def tensors_in(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, (list, tuple)):
        for index, item in enumerate(value):
            yield from tensors_in(f"{name}[{index}]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from tensors_in(f"{name}.{key}", item)


def results_of(result: Any) -> Iterator[tuple[str, Any]]:
    return tensors_in("out[0]" if isinstance(result, torch.Tensor) else "out", result)


def extension_outputs(arguments: dict[str, Any], result: Any) -> list[tuple[str, Any, int]]:
    """No schema says which arguments an extension writes, so all of them count."""
    tensors = [*results_of(result), *tensors_in("out", arguments)]
    if isinstance(result, (bool, int, float)):
        dtype = torch.float64 if isinstance(result, float) else torch.int64
        tensors.insert(0, ("out[0]", torch.tensor(result, dtype=dtype)))
    return [(name, tensor, 0) for name, tensor in tensors]


def is_factor(operator_name: str, argument: str) -> bool:
    """Whether TF32 rounds this argument. What is only added keeps its bits."""
    if operator_name not in _PRODUCTS and operator_name not in _CONVOLUTIONS:
        return False
    if argument == "self":
        return operator_name not in _SCALING_SELF and operator_name != "aten::_addmm_activation"
    return "bias" not in argument and argument != "z"


def really_draws(arguments: dict[str, Any]) -> bool:
    """Attention and dropout have the tag of random operators even when they are switched off."""
    if arguments.get("train") is False or ("noise" in arguments and not arguments.get("training")):
        return False
    if "query" in arguments or "dropout" in arguments:
        return bool(arguments.get("dropout_p") or arguments.get("dropout"))
    return True


def apply_mask(values: Any, mask: Any, p: float) -> Any:
    """What dropout gives with this mask."""
    return values * mask * (1 / (1 - p) if p < 1 else 0)


def generator_name(operator_name: str) -> str:
    """Only generators of one name must draw alike. Each release may make dropout masks its way."""
    if operator_name not in ("aten::bernoulli_", "aten::native_dropout"):
        return "generator"
    release = str(torch.__version__).partition("+")[0]
    return f"generator@{release}{'-mkl' if torch.backends.mkl.is_available() else ''}"
