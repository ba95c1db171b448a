"""The public names of `ms`, which are those of MindSpore 2.5's functions and Tensor methods.

MindSpore also keeps older signatures of many methods, written in Python. Those are left out.
"""

from typing import Any

from opdialect.libraries.ms.definitions import ms

_METHODS_OF_THEIR_OWN_NAME = (
    *("argsort", "ceil", "chunk", "clone", "cos", "cosh", "dot", "erf", "erfc", "exp"),
    *("expand_as", "expm1", "floor", "frac", "gcd", "greater_equal", "index_select", "isclose"),
    *("isfinite", "isinf", "isneginf", "log", "log10", "log1p", "log2", "logical_and"),
    *("logical_not", "logical_or", "masked_fill", "masked_select", "maximum", "minimum", "mul"),
    *("nan_to_num", "narrow", "new_ones", "new_zeros", "outer", "reciprocal", "round", "rsqrt"),
    *("sigmoid", "sin", "sinc", "sinh", "sqrt", "square", "tan", "tanh", "tile", "triu", "trunc"),
    *("type_as", "var", "view_as"),
)

_METHODS_OF_EXT_OPERATORS = (
    *("argmax", "argmin", "bincount", "flatten", "histc", "matmul", "mm", "prod", "scatter_add"),
    *("select", "sort", "t", "topk", "transpose", "tril"),
)

_RENAMED_METHODS = {
    "_to": "cast",
    "all": "reduce_all",
    "any": "reduce_any",
    "eq": "equal",
    "exp_": "inplace_exp",
    "gather": "gather_d",
    "hardshrink": "hshrink",
    "inverse": "matrix_inverse_ext",
    "subtract": "sub_ext",
    "true_divide": "div",
    "unbind": "unstack_ext",
    "unsqueeze": "expand_dims",
}


def _offer(name: str, *operators: str, **options: Any) -> None:
    ms.overload(name, *(ms[each] for each in operators), **options)


def _method(name: str, *operators: str, **options: Any) -> None:
    _offer(name, *operators, function=False, method=True, **options)


def _function_and_method(name: str, *operators: str, but: str = "", **options: Any) -> None:
    """The operator `but` is only a function."""
    _offer(name, *operators, method=[ms[each] for each in operators if each != but], **options)


def declare() -> None:
    _declare_single_methods()
    _declare_overloaded_methods()
    _declare_functions()


def _declare_single_methods() -> None:
    for name in _METHODS_OF_THEIR_OWN_NAME:
        _method(name, name)
    for name in _METHODS_OF_EXT_OPERATORS:
        _method(name, f"{name}_ext")
    for name, operator in _RENAMED_METHODS.items():
        _method(name, operator)
    for name in ("acos", "acosh", "asin", "asinh", "atan", "atan2"):
        _method(name, f"{name}_ext", aliases=[f"arc{name[1:]}"])
    _method("atanh", "atanh", aliases=["arctanh"])
    _method("abs", "abs", aliases=["__abs__", "absolute"])
    _method("neg", "neg", aliases=["negative"])
    _method("greater", "greater", aliases=["gt"])
    _method("less", "less", aliases=["lt"])
    _method("less_equal", "less_equal", aliases=["le"])
    _method("not_equal", "not_equal", aliases=["ne"])
    for name in ("addbmm", "addmm", "addmv"):
        _method(name, name, keyword_only=["beta", "alpha"])
    for name in ("cumsum", "mean", "sum"):
        _method(name, f"{name}_ext", keyword_only=["dtype"])
    _method("std", "std", keyword_only=["correction", "keepdim"])
    _method("reshape", "reshape", variadic="shape")


def _declare_overloaded_methods() -> None:
    _method("add", "add", "add_ext", aliases=["__add__"], keyword_only=["alpha"])
    _method("sub", "sub", "sub_ext", aliases=["__sub__"], keyword_only=["alpha"])
    _method("pow", "pow_tensor_scalar", "pow", aliases=["__pow__"])
    _method(
        "add_", "inplace_adds_ext", "inplace_add_ext", aliases=["__iadd__"], keyword_only=["alpha"]
    )
    _method("sub_", "inplace_sub_ext", "inplace_sub_scalar", aliases=["__isub__"])
    _method("mul_", "inplace_mul", "inplace_muls", aliases=["__imul__"])
    divisions = ("inplace_div", "inplace_divs", "inplace_divmod", "inplace_divmods")
    _method("div_", *divisions, aliases=["__itruediv__"])
    _method("fill_", "inplace_fill_scalar", "inplace_fill_tensor")
    _method("masked_fill_", "inplace_masked_fill_scalar", "inplace_masked_fill_tensor")
    _method("median", "median_ext", "median_dim")
    _method("scatter", "scatter", "scatter_value")
    scatters = (f"inplace_scatter_{end}" for end in ("src", "src_reduce", "value", "value_reduce"))
    _method("scatter_", *scatters, keyword_only=["reduce"])
    _method("split", "split_tensor", "split_with_size")


def _declare_functions() -> None:
    products = ["bias", "comm_turn", "trans_input", "trans_x2"]
    gathering = ["gather_index", "gather_output"]
    _offer("all_gather_matmul", "all_gather_matmul", keyword_only=[*gathering, *products])
    _offer("matmul_reduce_scatter", "matmul_reduce_scatter", keyword_only=["reduce_op", *products])
    _function_and_method("bitwise_not", "bitwise_not")
    _function_and_method("clamp", "clamp_scalar", "clamp_tensor", aliases=["clip"])
    divisions = ("divs", "div", "divmods", "divmod")
    _function_and_method("div", *divisions, aliases=["divide"], keyword_only=["rounding_mode"])
    _function_and_method("fmod", "fmod_scalar", "fmod_tensor")
    _function_and_method("lerp", "lerp", "lerp_scalar")
    _function_and_method("max", "max", "max_dim", "maximum", but="maximum")
    _function_and_method("min", "min", "min_dim", "minimum", but="minimum")
    _function_and_method("nansum", "nansum", keyword_only=["dtype"])
    remainders = (f"remainder_{end}" for end in ("tensor_tensor", "tensor_scalar", "scalar_tensor"))
    _function_and_method("remainder", *remainders, but="remainder_scalar_tensor")
    repeats = ("repeat_interleave_tensor", "repeat_interleave_int")
    _function_and_method("repeat_interleave", *repeats, keyword_only=["output_size"])
    _function_and_method("where", "select", "non_zero_ext", but="non_zero_ext")
