"""The `ms` operators that run as one function of PyTorch's in a body or a gradient rule.

All other operators have a body over these, except a few primitives that PyTorch has no twin of,
such as the seeded random ones. Those are called as operators of their own, with NumPy kernels.
"""

import builtins
from typing import NamedTuple

from opdialect.model.built_in import BUILT_IN


class Twin(NamedTuple):
    name: str
    is_pytorchs: bool
    """Otherwise it is in `runtime.torch.twins`, and makes up for some difference."""
    takes_numbers: bool = False
    """Whether a number may stand for either tensor, and so need not be rounded to their dtype."""
    takes_device: bool = False
    """Whether it takes the device first, having no tensor that tells."""


def _in_torch(takes_numbers: bool = False, **names: str) -> dict[str, Twin]:
    return {operator: Twin(name, True, takes_numbers) for operator, name in names.items()}


def _same_name(names: str) -> dict[str, Twin]:
    return {name: Twin(name.removesuffix("_ext"), True) for name in names.split()}


def _ours(names: str, **options: bool) -> dict[str, Twin]:
    return {
        name: Twin(f"{name}_" if hasattr(builtins, name) else name, False, **options)
        for name in names.split()
    }


_TWINS = {
    **_in_torch(True, add="add", mul="mul", div="div"),
    **_in_torch(
        bitwise_and_tensor="bitwise_and",
        bitwise_or_tensor="bitwise_or",
        bitwise_xor_tensor="bitwise_xor",
        select="where",
        select_v2="where",
        transpose="permute",
        stack_ext="stack",
    ),
    **_same_name("maximum minimum atan2_ext polar gcd clone neg sqrt exp expm1 log log2 log10"),
    **_same_name("log1p sin cos tan asin_ext acos_ext atan_ext sinh cosh tanh asinh_ext"),
    **_same_name("acosh_ext atanh erf erfc erfinv reshape broadcast_to"),
    **_same_name("sigmoid rsqrt reciprocal logical_not isfinite isinf"),
    **_ours("sub pow equal not_equal less less_equal greater greater_equal", takes_numbers=True),
    **_ours("divmod fmod_tensor inplace_copy cast bitcast abs round floor stop_gradient"),
    **_ours("sum_ext mean_ext prod_ext cumsum_ext reduce_max reduce_min argmax_ext cummax"),
    **_ours("argsort searchsorted concat repeat_interleave_tensor reverse_v2 constant_pad_nd"),
    **_ours("contiguous as_strided slice_ext gather_d index_select index non_zero embedding"),
    **_ours("scatter scatter_add_ext inplace_index_put batch_mat_mul matrix_inverse_ext"),
    **_ours("convolution max_pool_with_indices complex_to_pairs pairs_to_complex"),
    **_ours("isclose relu silu gelu softmax log_softmax matmul_ext zeros_like_ext ones_like_ext"),
    **_ours("fill_scalar tuple_to_tensor arange lin_space_ext random_seed", takes_device=True),
}

TWINS = {f"{BUILT_IN}.{name}": twin for name, twin in _TWINS.items()}
"""By the operator's name in the IR. Each takes its converted arguments in order."""
