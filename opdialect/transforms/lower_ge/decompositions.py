"""The `ms` operators that need more than an adapter: several nodes, or a choice between nodes.

Each function takes the call and then the operator's arguments by position, and returns the
results that GE can give, in order.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from opdialect.dialects.ge.conversions import constant, rank, static_shape
from opdialect.model.errors import OperatorError
from opdialect.transforms.lower_ge.calls import Call
from opdialect.transforms.lower_ge.graph import Tensor, resized

Ints = tuple[int, ...]
_Function = TypeVar("_Function", bound=Callable[..., Any])

DECOMPOSITIONS: dict[str, Callable[..., Any]] = {}


def decomposes(*operators: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        DECOMPOSITIONS.update(dict.fromkeys(operators, function))
        return function

    return register


def _only(name: str, value: object, expressible: object) -> None:
    if value != expressible:
        raise OperatorError(f"GE cannot express '{name}' = {value!r}, only {expressible!r}")


def _scaled(call: Call, x: Tensor, factor: float) -> Tensor:
    x = x.cast(call.result.dtype)
    return x if factor == 1 else call.node("Mul", x, x1=x, x2=constant(factor, x.dtype))


def _reshaped(call: Call, x: Tensor, shape: Sequence[int | str | None]) -> Tensor:
    sizes = tuple(size if isinstance(size, int) else -1 for size in shape)
    if sizes.count(-1) > 1:
        raise OperatorError("at most one size of a tensor may be unknown here")
    return call.node("Reshape", resized(x, shape), x=x, shape=sizes)


def _size(x: Tensor, axis: int) -> int:
    if not rank(x) or not x.shape or not isinstance(size := x.shape[axis], int):
        raise OperatorError(f"the size of axis {axis} must be known")
    return size


# Arithmetic


@decomposes("add_ext", "sub_ext")
def _add(call: Call, x: Tensor, other: Tensor, alpha: float) -> Tensor:
    ge_type = "Add" if call.definition.name == "add_ext" else "Sub"
    return call.node(ge_type, x1=x.cast(call.result.dtype), x2=_scaled(call, other, alpha))


@decomposes("nan_to_num")
def _nan_to_num(call: Call, x: Tensor, nan: Any, posinf: Any, neginf: Any) -> Any:
    import ml_dtypes

    if x.dtype not in ("float16", "bfloat16", "float32"):
        raise OperatorError(f"GE's NanToNum does not take {x.dtype}")
    largest = float(ml_dtypes.finfo(x.dtype).max)
    return call.adapted(
        nan=0.0 if nan is None else nan,
        posinf=largest if posinf is None else posinf,
        neginf=-largest if neginf is None else neginf,
    )


@decomposes("swiglu")
def _swiglu(call: Call, x: Tensor, dim: int) -> Tensor:
    halves = [call.result, call.result]
    gate, up = call.node("Split", halves, {"num_split": 2}, split_dim=constant(dim, "int32"), x=x)
    return call.node("Mul", x1=call.node("Swish", x=gate), x2=up)


# Products


@decomposes("matmul_ext")
def _matmul(call: Call, x: Tensor, other: Tensor) -> Tensor:
    return _product(call, x, other, transposed=False)


@decomposes("dense")
def _dense(call: Call, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = _product(call, x, weight, transposed=rank(weight) > 1)
    return product if bias is None else call.node("Add", x1=product, x2=bias.cast(product.dtype))


@decomposes("addmm")
def _addmm(call: Call, x: Tensor, left: Tensor, right: Tensor, beta: float, alpha: float) -> Tensor:
    product = _scaled(call, _product(call, left, right, transposed=False), alpha)
    # A beta of zero leaves x out, so that its NaNs do not reach the result.
    return call.node("Add", x1=_scaled(call, x, beta), x2=product) if beta else product


def _product(call: Call, left: Tensor, right: Tensor, transposed: bool) -> Tensor:
    """GE multiplies only matrices, so a vector gains an axis and the product loses it."""
    shape: list[Any] = [*(call.result.shape or ())]
    ranks = rank(left), rank(right)
    if ranks[1] == 1:
        right, shape = _reshaped(call, right, (*(right.shape or ()), 1)), [*shape, 1]
    if ranks[0] == 1:
        left, shape = _reshaped(call, left, (1, *(left.shape or ()))), [*shape[:-1], 1, shape[-1]]
    ge_type, flag = ("MatMulV2", "transpose_x2") if max(ranks) < 3 else ("BatchMatMulV2", "adj_x2")
    like = resized(call.result, shape) if 1 in ranks else call.result
    product = call.node(ge_type, like, {flag: transposed}, x1=left, x2=right)
    return _reshaped(call, product, call.result.shape or ()) if 1 in ranks else product


# Windows and norms


def _pair(values: Ints) -> Ints:
    return values * 2 if len(values) == 1 else values


def _per_axis(values: Ints) -> Ints:
    return (1, 1, *_pair(values))


def _per_side(padding: Ints) -> Ints:
    height, width = _pair(padding)
    return height, height, width, width


def _windowed(call: Call, ge_type: str, attributes: dict[str, Any], x: Tensor, **rest: Any) -> Any:
    """GE's window operators want a batch axis, which MindSpore's can do without."""
    attributes = attributes | {"data_format": "NCHW"}
    if rank(x) == 4:
        return call.node(ge_type, None, attributes, x=x, **rest)
    if rank(x) != 3:
        raise OperatorError(f"GE's {ge_type} works on two spatial axes")
    shape = call.result.shape or ()
    batch = _reshaped(call, x, (1, *(x.shape or ())))
    result = call.node(ge_type, resized(call.result, (1, *shape)), attributes, x=batch, **rest)
    return _reshaped(call, result, shape)


@decomposes("conv2d_ext")
def _conv2d(
    call: Call,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> Tensor:
    if rank(weight) != 4:
        raise OperatorError("GE's Conv2D works on two spatial axes")
    attributes = {
        "strides": _per_axis(stride),
        "pads": _per_side(padding),
        "dilations": _per_axis(dilation),
        "groups": groups,
    }
    # GE adds the bias of a bfloat16 convolution in float32.
    bias = bias.cast("float32") if bias and bias.dtype == "bfloat16" else bias
    return _windowed(call, "Conv2D", attributes, x, filter=weight, bias=bias)


@decomposes("convolution")
def _convolution(call: Call, *arguments: Any) -> Tensor:
    x, weight, bias, stride, padding, dilation, transposed, output_padding, groups = arguments
    _only("transposed", transposed, False)
    _only("output_padding", output_padding, (0,) * len(output_padding))
    return _conv2d(call, x, weight, bias, stride, padding, dilation, groups)


def _pooling(
    call: Call, x: Tensor, window: Ints, stride: Ints | None, padding: Ints, ceil_mode: bool
) -> dict[str, Any]:
    stride = stride or window
    if ceil_mode:
        for axis, size, step, pad in zip(
            (-2, -1), *map(_pair, (window, stride, padding)), strict=True
        ):
            # MindSpore drops a last window that starts in the padding. GE's headers do not say.
            if math.ceil((_size(x, axis) + 2 * pad - size) / step) + 1 != _size(call.result, axis):
                raise OperatorError("GE cannot express 'ceil_mode' where it drops a last window")
    return {
        "ksize": _per_axis(window),
        "strides": _per_axis(stride),
        "padding_mode": "CALCULATED",
        "pads": _per_side(padding),
        "ceil_mode": ceil_mode,
    }


@decomposes("max_pool_with_indices", "max_pool_with_mask")
def _max_pool(
    call: Call,
    x: Tensor,
    window: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
    _index_dtype: str,
) -> Tensor:
    _only("dilation", _pair(dilation), (1, 1))
    return _windowed(call, "MaxPoolV3", _pooling(call, x, window, stride, padding, ceil_mode), x)


@decomposes("avg_pool2d")
def _avg_pool(
    call: Call,
    x: Tensor,
    window: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Tensor:
    if divisor is not None and not 1 <= divisor <= 255:
        raise OperatorError(f"GE cannot express 'divisor_override' = {divisor}, only 1 to 255")
    attributes = _pooling(call, x, window, stride, padding, ceil_mode)
    attributes |= {"exclusive": not count_include_pad, "divisor_override": divisor or 0}
    return _windowed(call, "AvgPoolV2", attributes, x)


@decomposes("batch_norm_ext")
def _batch_norm(call: Call, x: Tensor, *arguments: Any) -> Tensor:
    *statistics, training, _momentum, epsilon = arguments
    _only("training", training, False)
    if None in statistics:
        raise OperatorError("GE's BNInfer needs a weight, a bias and both running statistics")
    names = ("scale", "offset", "mean", "variance")
    inputs = {name: each.cast("float32") for name, each in zip(names, statistics, strict=True)}
    if rank(x) == 4:
        return call.node("BNInfer", None, {"epsilon": epsilon}, x=x, **inputs)
    batch, channels, *rest = shape = static_shape(x)
    image = _reshaped(call, x, (batch, channels, math.prod(rest), 1))
    normal = call.node("BNInfer", image, {"epsilon": epsilon}, x=image, **inputs)
    return _reshaped(call, normal, shape)


# Indexing and views


@decomposes("embedding")
def _embedding(call: Call, indices: Tensor, weight: Tensor, *arguments: Any) -> Tensor:
    """The other arguments bear only on the gradient, or on the norm that is refused here."""
    _only("max_norm", call.arguments["max_norm"], None)
    return _gathered(call, weight, indices, 0)


def _gathered(call: Call, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    attributes = {"negative_index_support": True}
    return call.node("GatherV2", None, attributes, x=x, indices=indices, axis=axis)


@decomposes("embedding_dense_backward")
def _embedding_gradient(
    call: Call, _grad: Tensor, _indices: Tensor, rows: Any, padding_row: Any, _scaled: Any
) -> Any:
    """To GE, -1 means no padding row rather than the last."""
    counts_back = isinstance(padding_row, int) and isinstance(rows, int) and padding_row < 0
    return call.adapted(padding_idx=padding_row + rows if counts_back else padding_row)


@decomposes("index_select")
def _index_select(call: Call, x: Tensor, dim: int, index: Tensor) -> Tensor:
    if not rank(x):
        return x
    # GE would drop the axis for an index of rank 0.
    return _gathered(call, x, index if rank(index) else _reshaped(call, index, (1,)), dim)


@decomposes("squeeze")
def _squeeze(call: Call, x: Tensor, axes: Ints | Tensor) -> Any:
    """GE refuses an axis whose size is not 1, where MindSpore keeps it."""
    if isinstance(axes, Tensor) or not axes or (shape := x.shape) is None:
        return call.adapted()
    ones = tuple(at for at in axes if shape and (shape[at] == 1 or type(shape[at]) is not int))
    return call.adapted(axis=ones) if ones else x


@decomposes("transpose_ext")
def _swap_axes(call: Call, x: Tensor, first: int, second: int) -> Tensor:
    order = [*range(rank(x))]
    if len(order) < 2:
        return x
    order[first], order[second] = order[second], order[first]
    return call.node("Transpose", x=x, perm=tuple(order))


@decomposes("t_ext")
def _transpose_matrix(call: Call, x: Tensor) -> Tensor:
    return _swap_axes(call, x, 0, 1)


@decomposes("tile")
def _tile(call: Call, x: Tensor, multiples: Ints | Tensor) -> Any:
    """GE wants one multiple for each axis."""
    extra = (_size(multiples, 0) if isinstance(multiples, Tensor) else len(multiples)) - rank(x)
    if extra > 0:
        return call.adapted(input=_reshaped(call, x, (1,) * extra + (x.shape or ())))
    if not isinstance(multiples, Tensor):
        return call.adapted(dims=(1,) * -extra + multiples)
    if extra:
        raise OperatorError("GE needs 'dims' to be a constant, or to have one entry for each axis")
    return call.adapted()


@decomposes("broadcast_to")
def _broadcast_to(call: Call, _x: Tensor, shape: Ints | Tensor) -> Any:
    """GE does not read -1 as the size that is already there."""
    sizes = shape.plain if isinstance(shape, Tensor) else shape
    has_gap = isinstance(sizes, tuple) and -1 in sizes
    return call.adapted(shape=static_shape(call.result) if has_gap else shape)


@decomposes("slice_ext")
def _slice(call: Call, x: Tensor, dim: int, start: int, end: int, step: int) -> Tensor:
    return _strided_slice(call, x, dim, start, end, step)


@decomposes("narrow")
def _narrow(call: Call, x: Tensor, dim: int, start: int, length: int) -> Tensor:
    start = start + _size(x, dim) if start < 0 else start
    return _strided_slice(call, x, dim, start, start + length, 1)


@decomposes("select_ext")
def _select(call: Call, x: Tensor, dim: int, index: int) -> Tensor:
    index = index + _size(x, dim) if index < 0 else index
    return _strided_slice(call, x, dim, index, index + 1, 1, drops_axis=True)


def _strided_slice(
    call: Call, x: Tensor, dim: int, start: int, end: int, step: int, drops_axis: bool = False
) -> Tensor:
    axis = dim % rank(x)
    whole_axes = (1 << axis) - 1
    masks = {
        "begin_mask": whole_axes,
        "end_mask": whole_axes,
        "shrink_axis_mask": drops_axis << axis,
    }
    begin, stop, strides = (0,) * axis + (start,), (0,) * axis + (end,), (1,) * axis + (step,)
    return call.node("StridedSlice", None, masks, x=x, begin=begin, end=stop, strides=strides)


@decomposes("chunk", "split_tensor", "split_with_size")
def _split(call: Call, x: Tensor, _how: Any, dim: int) -> list[Any]:
    pieces = call.results[0]
    sizes = tuple(_size(piece, dim) for piece in pieces)
    inputs = {"x": x, "size_splits": sizes, "split_dim": constant(dim, "int32")}
    return [call.node("SplitV", pieces, {"num_split": len(sizes)}, **inputs)]


@decomposes("unstack_ext")
def _unstack(call: Call, x: Tensor, dim: int) -> list[Any]:
    pieces = call.results[0]
    return [call.node("Unpack", pieces, {"num": len(pieces), "axis": dim}, x=x)]


@decomposes("repeat_interleave_int")
def _repeat(call: Call, x: Tensor, repeats: int, dim: int | None, _output_size: Any) -> Tensor:
    shape = static_shape(x)
    axis = len(shape) if dim is None or not shape else dim % len(shape) + 1
    before, after = shape[:axis], shape[axis:]
    spread = _reshaped(call, x, (*before, 1, *after))
    multiples = (1,) * len(before) + (repeats,) + (1,) * len(after)
    tiled = call.node("Tile", resized(x, (*before, repeats, *after)), x=spread, multiples=multiples)
    return _reshaped(call, tiled, static_shape(call.result))
