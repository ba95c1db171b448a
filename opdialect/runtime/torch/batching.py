"""The rule of `torch.vmap`.

A shape rule does not say which elements a result depends on: that of a softmax is that of a sine.
So a kernel is called once for each member of the batch. A body is batched operator by operator.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from opdialect.model.errors import OperatorError
from opdialect.runtime.torch.description import Description, map_tensors, with_tensors
from opdialect.runtime.torch.steps import members, tensors_in


def batched(
    description: Description,
    call: Callable[..., Any],
    in_one_piece: Callable[..., Any] | None,
    info: Any,
    dims: Sequence[Any],
    arguments: Sequence[Any],
) -> tuple[Any, Any]:
    """The results as the dispatcher returns them, and the batch dimension of each."""
    for at in description.written_by([*arguments, *[None] * len(description.contract.arguments)]):
        if at < len(arguments) and None in _dims_of([arguments[at]], [dims[at]]):
            name = description.contract.arguments[at]
            raise OperatorError(f"under vmap '{name}' must be batched, as it is written in place")
    tensors, tensor_dims = tensors_in(arguments), _dims_of(arguments, dims)
    if in_one_piece is None:
        results = _member_by_member(call, info.batch_size, arguments, tensor_dims)
    else:
        outline = []

        def on_member(*members: Tensor) -> list[Tensor]:
            outline.append(in_one_piece(*with_tensors(arguments, members)))
            # vmap wants a result, even of an operator that only writes.
            return [*tensors_in(_listed(outline[0])), members[0]]

        found = torch.vmap(on_member, tuple(tensor_dims), randomness=info.randomness)(*tensors)
        results = with_tensors(outline[0], found)
    return results, _batch_dims(results)


def _dims_of(arguments: Sequence[Any], dims: Sequence[Any]) -> list[int | None]:
    """One for each of `tensors_in(arguments)`."""
    found = []
    for argument, dim in zip(arguments, dims, strict=True):
        if isinstance(argument, Tensor):
            found.append(dim)
        elif tensors_in([argument]):
            found += dim
    return found


def _listed(returned: Any) -> Sequence[Any]:
    return returned if isinstance(returned, tuple) else [returned]


def _batch_dims(results: Any) -> Any:
    if isinstance(results, tuple | list):
        return type(results)(map(_batch_dims, results))
    return 0 if isinstance(results, Tensor) else None


def _member_by_member(
    call: Callable[..., Any], size: int, arguments: Sequence[Any], dims: Sequence[int | None]
) -> Any:
    tensors = tensors_in(arguments)

    def member(tensor: Tensor, dim: int | None, at: int) -> Tensor:
        return tensor if dim is None else tensor.select(dim, at)

    if size == 0:
        # There is no member to call it on, so a made-up one gives the shapes.
        zeros = [
            each.clone() if dim is None else each.sum(dim, dtype=each.dtype)
            for each, dim in zip(tensors, dims, strict=True)
        ]
        return map_tensors(lambda each: each[None][:0], call(*with_tensors(arguments, zeros)))
    outcomes = []
    for at in range(size):
        sliced = [member(each, dim, at) for each, dim in zip(tensors, dims, strict=True)]
        outcomes.append(call(*with_tensors(arguments, sliced)))
    if any(
        not isinstance(each, Tensor) for value in _listed(outcomes[0]) for each in members(value)
    ):
        raise OperatorError("vmap cannot batch a result that is no tensor")
    columns = [*zip(*[tensors_in(_listed(each)) for each in outcomes], strict=True)]
    if any(each.shape != column[0].shape for column in columns for each in column):
        raise OperatorError("under vmap every member of the batch must give the same shapes")
    return with_tensors(outcomes[0], [torch.stack(column) for column in columns])
