"""What a generated module says of one operator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch import Tensor

from opdialect.runtime.numpy.contracts import Contract
from opdialect.runtime.torch.steps import members


@dataclass(frozen=True)
class Description:
    op_name: str
    """As in the IR."""
    name: str
    """As messages have it."""
    qualified: str
    """As PyTorch has it, such as `my::rms_norm`."""
    schema: str
    """The part that follows the name."""
    contract: Contract
    convert: Callable[..., tuple[Any, ...]]
    """From what a caller or the dispatcher gives to the arguments, converted and promoted."""
    check: Callable[..., None]
    """Holds converted arguments to their declared constraints."""
    rule: Callable[..., tuple[Any, ...]] | None = None
    """The shape rule, for sizes that may be symbolic."""
    body: Callable[..., Any] | None = None
    """Takes the device and the arguments."""
    gradient: Callable[..., Sequence[Any]] | None = None
    """Takes which gradients are needed, the arguments, the tensor results and their cotangents."""
    saved: tuple[int, ...] = ()
    """The positions of the tensors that `gradient` reads, among arguments and tensor results."""
    tensors: tuple[int, ...] = ()
    """The positions of the arguments that are tensors or lists of them. So are the next fields."""
    dtypes: tuple[int, ...] = ()
    written: tuple[int, ...] = ()
    writes_if: int | None = None
    view: int | None = None
    is_simple: bool = False
    """Whether it takes no list of tensors, writes nothing, and gives one new tensor."""
    differentiable: bool = True
    body_is_checked: bool = False
    """Whether the definition promises more of the results than follows from the body."""
    is_random: bool = False
    has_side_effects: bool = False
    is_built_in: bool = False
    is_compiled: bool = False
    """Whether a built package registers a kernel of its own for the CPU."""

    @cached_property
    def new_results(self) -> tuple[int, ...]:
        """The positions of the results that the schema returns: those that are not in place."""
        return tuple(at for at, each in enumerate(self.contract.outputs) if each.inplace is None)

    def written_by(self, arguments: Sequence[Any]) -> tuple[int, ...]:
        """The positions that this very call writes."""
        switch = True if self.writes_if is None else arguments[self.writes_if]
        return () if switch is None or switch is False else self.written

    def written_tensors(self, arguments: Sequence[Any]) -> list[Tensor]:
        return [each for at in self.written_by(arguments) for each in members(arguments[at])]

    def results_of(self, returned: Any) -> Sequence[Any]:
        """One entry for each result, from what a function, a kernel or a body returns."""
        count = len(self.contract.outputs)
        return returned if count > 1 else [returned][:count]

    def completed(self, dispatched: Any, arguments: Sequence[Any]) -> list[Any]:
        """One entry for each result, from what the dispatcher returns."""
        new = iter(dispatched if len(self.new_results) > 1 else [dispatched])
        return [
            next(new) if output.inplace is None else _as_result(arguments[output.inplace])
            for output in self.contract.outputs
        ]

    def for_dispatcher(self, results: Sequence[Any]) -> Any:
        return as_returned([results[at] for at in self.new_results])


def _as_result(argument: Any) -> Any:
    return list(argument) if isinstance(argument, tuple) else argument


def as_returned(results: Sequence[Any]) -> Any:
    """As a function returns them: none, one, or a tuple."""
    if len(results) > 1:
        return tuple(results)
    return results[0] if results else None


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    """On the tensors of an argument or a result, or of a sequence of those."""
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, tuple | list):
        mapped = [map_tensors(function, member) for member in value]
        return mapped if isinstance(value, list) else tuple(mapped)
    return value


def with_tensors(values: Sequence[Any], tensors: Sequence[Any]) -> Any:
    """`values` with others in place of its tensors, in the order of `tensors_in`."""
    remaining = iter(tensors)
    return map_tensors(lambda _: next(remaining), values)
