"""The rule of `torch.vmap` for an operator that a kernel computes.

A shape rule does not say which elements a result depends on: that of a softmax is that of a sine.
So the kernel is called once for each member of the batch.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._C._functorch import current_level, maybe_get_level
from torch._functorch.autograd_function import custom_function_call_vmap_helper
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter
from torch._ops import OpOverload

from opdialect.model.errors import OperatorError
from opdialect.model.nests import flatten, map_leaves
from opdialect.runtime.torch.description import Description, map_tensors, with_tensors
from opdialect.runtime.torch.steps import members, tensors_in


def refuse_unbatched_writes(description: Description, arguments: Sequence[Any]) -> None:
    """Every member of the batch would write the same tensor."""

    def is_batched(tensor: Tensor) -> bool:
        return maybe_get_level(tensor) == current_level()

    if any(map(is_batched, tensors_in(arguments))):
        for at in description.written_by(arguments):
            if not all(map(is_batched, members(arguments[at]))):
                name = description.contract.arguments[at]
                raise OperatorError(f"'{name}' is written in place, so vmap has to batch it")


def member_by_member(overload: OpOverload, arguments: Sequence[Any]) -> Any:
    interpreter: Any = retrieve_current_functorch_interpreter()
    rule = partial(_stacked, overload)
    return custom_function_call_vmap_helper(interpreter, rule, overload, *arguments)


def _stacked(overload: OpOverload, info: Any, dims: Sequence[Any], *arguments: Any) -> Any:
    """The results, and the batch dimension of each."""
    tensor_dims = [
        dim
        for argument, own in zip(arguments, dims, strict=True)
        if tensors_in([argument])
        for dim in ([own] if isinstance(argument, Tensor) else own)
    ]
    batches = [*zip(tensors_in(arguments), tensor_dims, strict=True)]
    if info.batch_size == 0:
        # There is no member to call it on, so one of zeros gives the shapes.
        zeros = [each if dim is None else each.sum(dim, dtype=each.dtype) for each, dim in batches]
        results = map_tensors(
            lambda each: each[None][:0], overload(*with_tensors(arguments, zeros))
        )
    else:
        outcomes = []
        for at in range(info.batch_size):
            member = [each if dim is None else each.select(dim, at) for each, dim in batches]
            outcomes.append(overload(*with_tensors(arguments, member)))
        columns = zip(*map(flatten, outcomes), strict=True)
        results = with_tensors(outcomes[0], [*map(_stack, columns)])
    return results, map_leaves(lambda each: None if each is None else 0, results)


def _stack(column: Sequence[Any]) -> Tensor:
    if not all(isinstance(each, Tensor) for each in column):
        raise OperatorError("vmap cannot batch a result that is no tensor")
    if any(each.shape != column[0].shape for each in column):
        raise OperatorError("under vmap every member of the batch must give the same shapes")
    return torch.stack(list(column))
