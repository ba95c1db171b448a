"""Calls without data, and the edits that searching and shrinking make to them."""

from collections.abc import Callable, Iterable, Iterator
from math import prod
from typing import Any, TypeAlias

from opdialect.model.definition import Argument
from opdialect.model.dtypes import DTYPES
from opdialect.model.kinds import Kind
from opdialect.model.nests import map_leaves
from opdialect.model.spec import TensorSpec

Call: TypeAlias = tuple[Any, ...]
"""One value for each argument: a `TensorSpec` for a tensor, and a tuple for any list."""
Shape: TypeAlias = tuple[int, ...]

LONGEST = 10
"""The highest rank and the longest list that an edit makes."""

spec = TensorSpec.trusted


def shape_of(tensor: TensorSpec) -> Shape:
    shape: Any = tensor.key[0]
    return shape


def tensors_in(values: tuple[Any, ...]) -> list[TensorSpec]:
    found: list[TensorSpec] = []
    for value in values:
        if type(value) is TensorSpec:
            found.append(value)
        elif type(value) is tuple:
            found += tensors_in(value)
    return found


def shapes_in(call: Call) -> list[Shape]:
    return [*map(shape_of, tensors_in(call))]


def has_dtype(call: Call, *dtypes: str) -> bool:
    """Whether any tensor has one of them."""
    return any(tensor.dtype in dtypes for tensor in tensors_in(call))


def map_tensors(value: Any, function: Callable[[TensorSpec], Any]) -> Any:
    return map_leaves(lambda leaf: function(leaf) if type(leaf) is TensorSpec else leaf, value)


def is_element(argument: Argument, value: Any) -> bool:
    """Whether `value` is a Python number that takes its dtype from the call's tensors."""
    return argument.kind in (Kind.TENSOR, Kind.NUMBER) and type(value) in (bool, int, float)


def is_filled(call: Call) -> bool:
    """Whether every tensor has elements."""
    return all(0 not in shape for shape in shapes_in(call))


def extent(shape: tuple[int | None, ...]) -> int:
    """The elements of a shape. An empty dimension counts as 1, since a kernel may reduce it."""
    return prod([size or 1 for size in shape])


def with_item(items: tuple[Any, ...], at: int, item: Any) -> tuple[Any, ...]:
    return (*items[:at], item, *items[at + 1 :])


def without_item(items: tuple[Any, ...], at: int) -> tuple[Any, ...]:
    return items[:at] + items[at + 1 :]


def edits(value: Any, edit: Callable[[Any], Iterator[Any]]) -> Iterator[Any]:
    """`value` with one of its parts changed. `edit` gives the replacements of any part."""
    yield from edit(value)
    if type(value) is TensorSpec:
        shape, dtype = value.key
        for changed in edits(shape, edit):
            if all(type(size) is int and size >= 0 for size in changed):
                yield spec(changed, dtype)
        yield from (spec(shape, changed) for changed in edit(dtype) if changed in DTYPES)
    elif type(value) is tuple:
        for at, member in enumerate(value):
            yield from (with_item(value, at, changed) for changed in edits(member, edit))


def substitutions(value: Any, old: Any, new: Any) -> Iterator[Any]:
    """Each way to turn one `old` into `new`: an element, a run of elements or a length."""

    def edit(part: Any) -> Iterator[Any]:
        if type(part) is not tuple:
            if type(part) is type(old) and part == old:
                yield new
        elif type(old) is tuple and type(new) is tuple:
            is_short = len(part) - len(old) + len(new) <= LONGEST
            for start in range(len(part) - len(old) + 1) if is_short else ():
                if part[start : start + len(old)] == old:
                    yield part[:start] + new + part[start + len(old) :]
        elif type(new) is int and len(part) == old and 0 <= new <= LONGEST:
            yield ((part or (2,)) * LONGEST)[:new]

    return edits(value, edit)


def shifts(value: Any, step: int) -> Iterator[Any]:
    """Each way to add `step` to one int."""
    return edits(value, lambda part: iter([part + step] if type(part) is int else ()))


def replaced(value: Any, old: Any, new: Any) -> Any:
    """With every size, shape, dtype or attribute that is `old` made `new`, so ties are kept."""
    if type(value) is type(old) and value == old:
        return new
    if type(value) is TensorSpec:
        shape, dtype = replaced(value.key, old, new)
        return spec(shape, dtype) if dtype in DTYPES and min(shape, default=0) >= 0 else value
    if type(value) is tuple:
        return tuple([replaced(member, old, new) for member in value])
    return value


def retyped(call: Call, old: Iterable[str], new: str) -> Call:
    """With `new` in place of the dtypes `old`, of tensors and in attributes."""
    for dtype in old:
        call = replaced(call, dtype, new)
    return call
