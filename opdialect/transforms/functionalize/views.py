"""What each kind of view selects: how to take it again, and how to put new elements back.

A view with a body is expanded before it gets here. One that nothing describes may be a copy.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, ClassVar

from xdsl.ir import Operation, OpResult, SSAValue

from opdialect.model.dtypes import INT64_MAX
from opdialect.model.spec import Shape
from opdialect.operators.analysis.size_names import shape_of
from opdialect.operators.operator import Schema
from opdialect.transforms.functionalize.layouts import (
    Layout,
    Order,
    is_static,
    may_overlap,
    reshaped_strides,
    strided,
    strides_of,
)
from opdialect.transforms.staging.building import (
    UseBuilder,
    dtype_of_tensor,
    needed_schema,
    with_dtype,
)


class Sharing(Enum):
    """Whether the result of a view operator shares its operand's memory."""

    ALWAYS = "whatever the operand's layout"
    IN_THIS_LAYOUT = "but another layout would be copied"
    NOT_IN_THIS_LAYOUT = "it is a row-major copy"
    UNKNOWN = "only a run tells"


Outcome = tuple[Sharing, Layout]


@dataclass
class View:
    """One result of a use, whose first operand is the tensor that it views."""

    result: OpResult
    puts_into_a_copy: ClassVar[bool] = True
    """False where `put` gives a view of the part."""

    @property
    def op(self) -> Operation:
        return self.result.op

    @property
    def shapes(self) -> tuple[Shape, Shape]:
        return shape_of(self.op.operands[0].type), shape_of(self.result.type)

    def outcome(self, layout: Layout) -> Outcome:
        """For an operand of that layout."""
        return Sharing.ALWAYS, Order.UNKNOWN

    def may_repeat_elements(self) -> bool:
        return False

    def take(self, build: UseBuilder, whole: SSAValue) -> SSAValue:
        """The same view of another tensor, which may differ in its dtype."""
        op, dtype = self.op, dtype_of_tensor(whole)
        copy = type(op).create(
            operands=[whole, *op.operands[1:]],
            result_types=[with_dtype(result.type, dtype) for result in op.results],
            attributes=dict(op.attributes),
            properties=dict(op.properties),
        )
        return build.add(copy)[self.result.index]

    def put(self, build: UseBuilder, whole: Callable[[], SSAValue], part: SSAValue) -> SSAValue:
        """`whole()` with `part` in place of the view's elements.

        This works for any view: taken of a tensor that numbers the elements, it tells their places.
        """
        old = whole()
        flat = _inferred(build, "ms.reshape", old, (-1,))
        ones = _inferred(build, "ms.ones_like_ext", flat, "int64")
        numbers = _inferred(build, "ms.sub", _inferred(build, "ms.cumsum_ext", ones, 0), ones)
        places = self.take(build, _shaped_like(build, numbers, old))
        index, elements = (_inferred(build, "ms.reshape", each, (-1,)) for each in (places, part))
        return _shaped_like(
            build, build.use("ms.scatter", flat.type, flat, 0, index, elements), old
        )


class Reshape(View):
    puts_into_a_copy = False

    def outcome(self, layout: Layout) -> Outcome:
        old, new = self.shapes
        if _have_same_long_axes(old, new):
            return Squeeze(self.result).outcome(layout)
        if (found := _reshaped(layout, old, new)) is None:
            return Sharing.NOT_IN_THIS_LAYOUT, Order.ROW_MAJOR
        return (Sharing.UNKNOWN if found is Order.UNKNOWN else Sharing.IN_THIS_LAYOUT), found

    def put(self, build: UseBuilder, whole: Callable[[], SSAValue], part: SSAValue) -> SSAValue:
        old = self.op.operands[0]
        if is_static(shape := shape_of(old.type)):
            return build.use("ms.reshape", old.type, part, shape)
        return build.use("ms.view_as", old.type, part, old)


class Squeeze(Reshape):
    """Adds or drops axes of size 1."""

    def outcome(self, layout: Layout) -> Outcome:
        found = _reshaped(layout, *self.shapes)
        return Sharing.ALWAYS, Order.UNKNOWN if found is None else found


class Contiguous(View):
    puts_into_a_copy = False

    def outcome(self, layout: Layout) -> Outcome:
        known = {Order.ROW_MAJOR: Sharing.IN_THIS_LAYOUT, Order.UNKNOWN: Sharing.UNKNOWN}
        sharing = known[layout] if isinstance(layout, Order) else Sharing.NOT_IN_THIS_LAYOUT
        return sharing, Order.ROW_MAJOR

    def put(self, build: UseBuilder, whole: Callable[[], SSAValue], part: SSAValue) -> SSAValue:
        return part


@dataclass
class Transpose(View):
    axes: Sequence[int]
    puts_into_a_copy = False

    def outcome(self, layout: Layout) -> Outcome:
        old, new = self.shapes
        if (strides := strides_of(layout, old)) is None:
            return Sharing.ALWAYS, Order.UNKNOWN
        return Sharing.ALWAYS, strided([strides[axis] for axis in self.axes], new)

    def put(self, build: UseBuilder, whole: Callable[[], SSAValue], part: SSAValue) -> SSAValue:
        inverse = tuple(map(self.axes.index, range(len(self.axes))))
        return build.use("ms.transpose", self.op.operands[0].type, part, inverse)


@dataclass
class Slice(View):
    """Any of its fields may be an SSA value. Likewise for `Select`."""

    dim: Any
    start: Any
    end: Any
    step: Any = 1

    def outcome(self, layout: Layout) -> Outcome:
        old, new = self.shapes
        strides = strides_of(layout, old)
        if strides and isinstance(self.dim, int) and isinstance(self.step, int):
            stepped = [*strides]
            stepped[self.dim] *= self.step
            return Sharing.ALWAYS, strided(stepped, new)
        is_a_run_of_rows = layout is Order.ROW_MAJOR and (self.dim, self.step) == (0, 1)
        return Sharing.ALWAYS, layout if is_a_run_of_rows else Order.UNKNOWN

    def take(self, build: UseBuilder, whole: SSAValue) -> SSAValue:
        bounds = self.dim, self.start, self.end, self.step
        return build.use("ms.slice_ext", self.result.type, whole, *bounds)

    def put(self, build: UseBuilder, whole: Callable[[], SSAValue], part: SSAValue) -> SSAValue:
        old, bounds = whole(), (self.dim, self.start, self.end, self.step)
        return build.use("ms.slice_scatter", old.type, old, part, *bounds)


@dataclass
class Select(View):
    dim: Any
    index: Any

    def outcome(self, layout: Layout) -> Outcome:
        old, new = self.shapes
        if (strides := strides_of(layout, old)) and isinstance(self.dim, int):
            kept = [*strides]
            del kept[self.dim]
            return Sharing.ALWAYS, strided(kept, new)
        is_a_row = layout is Order.ROW_MAJOR and self.dim == 0
        return Sharing.ALWAYS, layout if is_a_row else Order.UNKNOWN

    def take(self, build: UseBuilder, whole: SSAValue) -> SSAValue:
        return build.use("ms.select_ext", self.result.type, whole, self.dim, self.index)

    def put(self, build: UseBuilder, whole: Callable[[], SSAValue], part: SSAValue) -> SSAValue:
        old = whole()
        return build.use("ms.select_scatter", old.type, old, part, self.dim, self.index)


class Block(View):
    """A range of every axis."""

    def outcome(self, layout: Layout) -> Outcome:
        old, new = self.shapes
        strides = strides_of(layout, old)
        return Sharing.ALWAYS, Order.UNKNOWN if strides is None else strided(strides, new)


class Broadcast(Squeeze):
    """It can be written only if it stretches nothing."""

    def outcome(self, layout: Layout) -> Outcome:
        old, new = self.shapes
        if not self.may_repeat_elements():
            return super().outcome(layout)
        if (strides := strides_of(layout, old)) is None or old is None or new is None:
            return Sharing.ALWAYS, Order.UNKNOWN
        kept = [0 if size == 1 else stride for size, stride in zip(old, strides, strict=True)]
        return Sharing.ALWAYS, strided([0] * (len(new) - len(old)) + kept, new)

    def may_repeat_elements(self) -> bool:
        return not _have_same_long_axes(*self.shapes)


@dataclass
class Strided(View):
    strides: Any

    def outcome(self, layout: Layout) -> Outcome:
        # NumPy flattens the operand first, which copies any that is not row-major.
        sharing, _ = Contiguous(self.result).outcome(layout)
        if sharing is not Sharing.IN_THIS_LAYOUT:
            return Sharing.UNKNOWN, Order.UNKNOWN
        is_known = isinstance(self.strides, tuple)
        return sharing, strided(self.strides, self.shapes[1]) if is_known else Order.UNKNOWN

    def may_repeat_elements(self) -> bool:
        if isinstance(self.strides, tuple) and is_static(shape := self.shapes[1]):
            return may_overlap(self.strides, shape)
        return True


def is_described(schema: Schema) -> bool:
    return schema.definition.op_name in _DESCRIPTIONS


def views_of(schema: Schema, op: Operation) -> list[View]:
    """One for each result of a use of an operator that `is_described`."""
    _, *arguments = schema.arguments_of(op)
    found = _DESCRIPTIONS[schema.definition.op_name](op.results, *arguments)
    return [found] if isinstance(found, View) else [*found]


def _plain(kind: type[View]) -> Callable[..., View]:
    return lambda results, *_: kind(results[0])


def _transpose(results: Sequence[OpResult], axes: Any) -> View:
    if not isinstance(axes, tuple):
        return View(results[0])
    return Transpose(results[0], [axis % len(axes) for axis in axes])


def _swap(results: Sequence[OpResult], first: Any, second: Any) -> View:
    shape = shape_of(results[0].type)
    if not (shape and isinstance(first, int) and isinstance(second, int)):
        return View(results[0])
    axes = [*range(len(shape))]
    axes[first], axes[second] = axes[second], axes[first]
    return Transpose(results[0], axes)


def _narrow(results: Sequence[OpResult], dim: Any, start: Any, length: Any) -> View:
    if not (isinstance(start, int) and isinstance(length, int)):
        return Block(results[0])
    reaches_the_end = start < 0 and start + length == 0
    return Slice(results[0], dim, start, INT64_MAX if reaches_the_end else start + length)


def _pieces(results: Sequence[OpResult], dim: Any) -> Iterator[View]:
    start: int | None = 0
    for result in results:
        shape = shape_of(result.type)
        size = shape[dim] if shape and isinstance(dim, int) else None
        if start is not None and isinstance(size, int):
            yield Slice(result, dim, start, start + size)
            start += size
        else:
            yield Block(result)
            start = None


def _rows(results: Sequence[OpResult], dim: Any) -> Iterator[View]:
    return (Select(result, dim, result.index) for result in results)


_DESCRIPTIONS: dict[str, Callable[..., View | Iterator[View]]] = {
    "ms.reshape": _plain(Reshape),
    "ms.view_as": _plain(Reshape),
    "ms.squeeze": _plain(Squeeze),
    "ms.expand_dims": _plain(Squeeze),
    "ms.contiguous": _plain(Contiguous),
    "ms.broadcast_to": _plain(Broadcast),
    "ms.expand_as": _plain(Broadcast),
    "ms.slice": _plain(Block),
    "ms.transpose": _transpose,
    "ms.transpose_ext": _swap,
    "ms.narrow": _narrow,
    "ms.slice_ext": lambda results, *bounds: Slice(results[0], *bounds),
    "ms.select_ext": lambda results, dim, index: Select(results[0], dim, index),
    "ms.as_strided": lambda results, _size, strides, _offset: Strided(results[0], strides),
    "ms.split": lambda results, dim, _count: _pieces(results, dim),
    "ms.split_tensor": lambda results, _size, dim: _pieces(results, dim),
    "ms.split_with_size": lambda results, _sizes, dim: _pieces(results, dim),
    "ms.chunk": lambda results, _count, dim: _pieces(results, dim),
    "ms.unstack_ext": _rows,
}
"""Each takes a use's results, and its arguments after the viewed tensor."""


def _have_same_long_axes(first: Shape, second: Shape) -> bool:
    """Whether they are known to differ only by axes of size 1."""
    if first is None or second is None or None in first:
        return False
    return [size for size in first if size != 1] == [size for size in second if size != 1]


def _reshaped(layout: Layout, old: Shape, new: Shape) -> Layout | None:
    """None if the elements must be copied."""
    if isinstance(layout, Order):
        return layout
    if not (is_static(old) and is_static(new)):
        return Order.UNKNOWN
    return reshaped_strides(layout, old, new)


def _inferred(build: UseBuilder, name: str, *arguments: object) -> SSAValue:
    return build.add(needed_schema(build.context, name).build(arguments))[0]


def _shaped_like(build: UseBuilder, tensor: SSAValue, model: SSAValue) -> SSAValue:
    return build.use("ms.view_as", with_dtype(model.type, dtype_of_tensor(tensor)), tensor, model)
