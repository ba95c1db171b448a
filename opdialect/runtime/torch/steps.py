"""The steps of a stub on its arguments, where tensors are PyTorch's and numbers may be symbolic.

Dynamo traces the conversions and the promotion, and to it a symbolic int looks like any other. So
a number of the right kind is passed on without a look at its value, which would add a guard.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import SymBool, SymFloat, SymInt, Tensor
from torch.compiler import is_dynamo_compiling

from opdialect.model import conversions, dtypes, scalars
from opdialect.model.conversions import HANDLERS, check_choice, check_dtype, check_rank, refusal
from opdialect.model.errors import OperatorError
from opdialect.model.nests import map_leaves
from opdialect.runtime.torch.dtypes import INEXACT, NAMES, TORCH_DTYPES
from opdialect.runtime.torch.symbolic import SYMBOLS, holds, of_its_kind, shown

__all__ = ["INEXACT", "NAMES", "check_choice"]


def members(value: Any) -> Sequence[Any]:
    """Of a list, or of an optional value."""
    if isinstance(value, tuple | list):
        return value
    return () if value is None else (value,)


def tensors_in(values: Sequence[Any]) -> list[Tensor]:
    return [each for value in values for each in members(value) if isinstance(each, Tensor)]


def device_of(values: Sequence[Any]) -> torch.device:
    """Where a call runs. As in PyTorch, tensors on the CPU may go with those on another device."""
    tensors = tensors_in(values)
    for each in tensors:
        if not each.is_cpu:
            return each.device
    return torch.device("cpu")


def handle(handler: str, value: Any) -> Any:
    """Every handler makes a pair of one number."""
    return (value, value) if isinstance(value, SYMBOLS) else HANDLERS[handler](value)


def convert(name: str, value: Any, kind: str, depth: int = 0, casts: tuple[str, ...] = ()) -> Any:
    """`conversions.convert`, which also takes symbols and PyTorch's dtypes."""
    if isinstance(value, Tensor) and "tensor" in casts:
        if value.requires_grad and torch.is_grad_enabled():
            raise OperatorError(f"'{name}' is taken as a number, which has no gradient; detach it")
        if not depth and value.shape == (1,):
            value = value[0]
        value = (value.reshape(1) if depth and not value.ndim else value).tolist()
    if isinstance(value, torch.dtype):
        value = NAMES.get(value) or str(value).removeprefix("torch.")
    if depth and isinstance(value, tuple | list):
        return tuple([_convert_member(name, each, kind, depth, casts) for each in value])
    if not _is_settled(value, kind):
        return conversions.convert(name, _unless_symbolic(value), kind, depth, casts)
    if depth:
        conversions.convert(name, 0, "number", depth, casts)  # Refuses unless one makes a list.
    return (value,) if depth else value


def _convert_member(name: str, value: Any, kind: str, depth: int, casts: tuple[str, ...]) -> Any:
    if depth > 1 or isinstance(value, torch.dtype):
        return convert(name, value, kind, depth - 1, casts)
    if _is_settled(value, kind):
        return value
    return conversions.convert(name, [_unless_symbolic(value)], kind, depth, casts)[0]


def _is_settled(value: Any, kind: str) -> bool:
    if type(value) is int:
        is_unseen = is_dynamo_compiling() or value.bit_length() < 64
        return is_unseen and kind in ("int", "number")
    if type(value) is SymInt:
        return kind in ("int", "number") or (kind == "unsigned" and holds(value >= 0))
    if type(value) is float or type(value) is SymFloat:
        return kind in ("float", "number")
    return False


def _unless_symbolic(value: Any) -> Any:
    """A symbol that has to change its kind is fixed to its value."""
    if isinstance(value, SYMBOLS):
        return {SymInt: int, SymFloat: float, SymBool: bool}[type(value)](value)
    return value


def check_range(name: str, value: Any, minimum: float | None, maximum: float | None) -> None:
    if isinstance(value, tuple):
        for element in value:
            check_range(name, element, minimum, maximum)
    elif not (
        isinstance(value, SYMBOLS)
        and (minimum is None or holds(value >= minimum))  # pyright: ignore[reportOperatorIssue]
        and (maximum is None or holds(value <= maximum))  # pyright: ignore[reportOperatorIssue]
    ):
        conversions.check_range(name, shown(value), minimum, maximum)


def weak_tensor(name: str, value: Any, casts: tuple[str, ...] = ()) -> Any:
    """A tensor, or a Python number whose dtype `promote` will choose."""
    if isinstance(value, Tensor):
        if value.dtype not in NAMES:
            spelled = str(value.dtype).removeprefix("torch.")
            raise OperatorError(f"'{name}' has the unsupported dtype {spelled}")
        return value
    if isinstance(value, SYMBOLS):
        conversions.for_tensor(name, of_its_kind(value), casts)
        return value
    value = conversions.for_tensor(name, value, casts)
    if isinstance(value, tuple):
        return torch.tensor(value, dtype=TORCH_DTYPES[dtypes.list_dtype(value)], device="cpu")
    return value


def tensor(
    name: str,
    value: Any,
    casts: tuple[str, ...] = (),
    beside: Sequence[Any] = (),
    device: torch.device | None = None,
    wide: bool = False,
) -> Tensor:
    """An argument that is in no dtype group. `beside` are the call's other tensor arguments.

    If it may be `wide`, a float beside float64 tensors keeps all its digits. For `device`, see
    `promote`.
    """
    converted = weak_tensor(name, value, casts)
    if isinstance(value, Tensor):
        return value
    if isinstance(converted, Tensor):
        return converted.to(device or device_of(beside))
    dtype = _number_dtype(converted)
    if wide and dtype == "float32" and any(x.dtype is torch.float64 for x in tensors_in(beside)):
        dtype = "float64"
    return _from_number(None if device else name, converted, dtype, device or device_of(beside))


def tensors(name: str, values: Any, casts: tuple[str, ...] = ()) -> tuple[Tensor, ...]:
    given = conversions.tensor_list(name, values, casts)
    return tuple([tensor(name, member, casts, given) for member in given])


def check_own(name: str, given: Any) -> None:
    """`given` is what the caller passed: a write to a converted copy would be lost."""
    for value in members(given):
        if not isinstance(value, Tensor):
            raise refusal(name, "a tensor, as it is written in place", value)


def _number_dtype(number: Any) -> str:
    return dtypes.SCALAR_DTYPES[type(of_its_kind(number))]


def _from_number(name: str | None, number: Any, dtype: str, device: torch.device) -> Tensor:
    """With a `name`, it refuses a number that would not survive. Without, it rounds or wraps."""
    if not is_dynamo_compiling() and not isinstance(number, SYMBOLS):
        if name:
            number = scalars.operand(scalars.Use.UNKNOWN, name, number, dtype).value
        elif dtype in dtypes.INTEGERS:
            number = scalars.wrapped(int(number), dtype)
        elif dtype in dtypes.FLOATS:
            number = scalars.rounded(number, dtype)
    return torch.scalar_tensor(number, dtype=TORCH_DTYPES[dtype], device=device)  # pyright: ignore[reportArgumentType]


def promote(
    names: tuple[str, ...],
    values: tuple[Any, ...],
    numbers: tuple[int, ...] = (),
    written: tuple[int, ...] = (),
    keep_numbers: bool = False,
    device: torch.device | None = None,
) -> list[Any]:
    """Casts a dtype group. The members at `numbers` take part, but stay as they are.

    So does a number given for a tensor with `keep_numbers`, unless the group has no tensor at all.
    A call in a region gives its `device`. Its numbers are rounded, as PyTorch's operators do it.
    """
    found = tensors_in(values)
    weak = [each for each in values if isinstance(each, (bool, int, float, *SYMBOLS))]
    common = dtypes.group_dtype(
        names,
        [NAMES[each.dtype] for each in found],
        [_number_dtype(each) for each in weak],
        [(names[at], NAMES[each.dtype]) for at in written for each in members(values[at])],
    )
    promoted = []
    for at, value in enumerate(values):
        if isinstance(value, Tensor):
            value = value.to(TORCH_DTYPES[common])
        elif isinstance(value, tuple) and at not in numbers:
            value = tuple([member.to(TORCH_DTYPES[common]) for member in value])
        elif value is not None and at not in numbers and not (keep_numbers and found):
            name = None if device else names[at]
            value = _from_number(name, value, common, device or device_of(found))
        promoted.append(value)
    return promoted


def check(name: str, value: Any, dtypes: tuple[str, ...] = (), ranks: tuple[int, ...] = ()) -> None:
    for each in members(value):
        if dtypes:
            check_dtype(name, NAMES[each.dtype], dtypes)
        if ranks:
            check_rank(name, each.ndim, ranks)


def detached(value: Any) -> Any:
    return map_leaves(lambda each: each.detach() if isinstance(each, Tensor) else each, value)


def moved(value: Any, device: torch.device) -> Any:
    return map_leaves(lambda each: each.to(device) if isinstance(each, Tensor) else each, value)


def as_tuple(values: Sequence[Any] | None) -> tuple[Any, ...] | None:
    return None if values is None else tuple(values)


def as_list(values: Sequence[Any] | None) -> list[Any] | None:
    return None if values is None else list(values)
