"""Collectives, in which all processes of a group take part.

Those named `dist_comm` write what they receive into an argument. Those named `inner_comm` only
return it.
"""

from opdialect.api import Tensor, require
from opdialect.libraries.ms.base import INPLACE, Natural, Positive, Size, Tensors, ms
from opdialect.libraries.ms.distributed.groups import (
    COLLECTIVE,
    exchanged,
    gathered,
    is_root,
    placeholder,
    require_one_each,
    require_parts,
    require_reduction,
    scattered,
)
from opdialect.libraries.ms.rules import like, matching, require_dtype


@ms.operator(**COLLECTIVE)
def dist_comm_barrier(group: str) -> Tensor:
    """Waits for all processes of the group. The result is a placeholder."""
    return placeholder()


@ms.operator(**COLLECTIVE, **INPLACE)
def dist_comm_broadcast(input: Tensor, src: Natural, group: str) -> Tensor:
    """Overwrites `input` with that of the process `src`."""
    return input


@ms.operator(**COLLECTIVE, **INPLACE)
def dist_comm_all_reduce(input: Tensor, op_type: str, group: str) -> Tensor:
    """Overwrites `input` with the elementwise sum, prod, min or max of all processes' inputs."""
    require_reduction(op_type)
    return input


@ms.operator(**COLLECTIVE, **INPLACE)
def dist_comm_reduce(input: Tensor, op_type: str, dst: Natural, group: str) -> Tensor:
    """Like `dist_comm_all_reduce`, but only the process `dst` receives the result."""
    require_reduction(op_type)
    return input


@ms.operator(**COLLECTIVE)
def inner_comm_all_reduce(input: Tensor, op_type: str, group: str) -> Tensor:
    """The elementwise sum, prod, min or max of all processes' inputs."""
    require_reduction(op_type)
    return like(input)


@ms.operator(**COLLECTIVE)
def inner_comm_all_gather(input: Tensor, rank_size: Positive, group: str) -> Tensor:
    """The inputs of all processes, joined along the first dimension."""
    require(input.ndim > 0, "'input' must not be a scalar")
    return gathered(input, rank_size)


@ms.operator(writes=("tensor_list",), **COLLECTIVE)
def dist_comm_all_gather(
    tensor_list: Tensors, input: Tensor, rank_size: Positive, group: str
) -> Tensor:
    """Writes each process's input into its entry of `tensor_list`, and returns them joined."""
    require_parts(tensor_list, "tensor_list", input, rank_size)
    return gathered(input, rank_size)


@ms.operator(inplace="other", **COLLECTIVE)
def dist_comm_all_gather_into_tensor(
    other: Tensor, input: Tensor, rank_size: Positive, group: str
) -> Tensor:
    """Writes the inputs of all processes into `other`, joined along the first dimension."""
    return matching(other, "other", gathered(input, rank_size))


@ms.operator(writes=("gather_list",), **COLLECTIVE)
def dist_comm_gather(
    input: Tensor,
    gather_list: Tensors,
    rank_size: Positive,
    dst: Natural,
    rank_id: Natural,
    group: str,
) -> Tensor:
    """Like `dist_comm_all_gather`, but only the process `dst` receives the inputs."""
    if is_root(dst, "dst", rank_id, rank_size):
        require_parts(gather_list, "gather_list", input, rank_size)
    return gathered(input, rank_size)


@ms.operator(inplace="other", **COLLECTIVE)
def dist_comm_gather_into_tensor(
    other: Tensor, input: Tensor, rank_size: Positive, dst: Natural, rank_id: Natural, group: str
) -> Tensor:
    """Like `dist_comm_all_gather_into_tensor`, but only the process `dst` receives the inputs."""
    require_dtype(other, input.dtype, "other")
    if is_root(dst, "dst", rank_id, rank_size):
        matching(other, "other", gathered(input, rank_size))
    return other


@ms.operator(inplace="other", **COLLECTIVE)
def dist_comm_scatter(
    other: Tensor,
    scatter_list: Tensors,
    rank_size: Positive,
    src: Natural,
    rank_id: Natural,
    group: str,
) -> Tensor:
    """Writes into `other` this process's entry of the `scatter_list` of the process `src`."""
    if is_root(src, "src", rank_id, rank_size):
        require_parts(scatter_list, "scatter_list", other, rank_size)
    return other


@ms.operator(inplace="other", **COLLECTIVE)
def dist_comm_scatter_tensor(
    other: Tensor, input: Tensor, rank_size: Positive, src: Natural, rank_id: Natural, group: str
) -> Tensor:
    """Writes into `other` this process's share of the rows of the `input` of the process `src`."""
    require_dtype(other, input.dtype, "other")
    if is_root(src, "src", rank_id, rank_size):
        matching(other, "other", scattered(input, rank_size))
    return other


@ms.operator(**COLLECTIVE)
def inner_comm_reduce_scatter(
    input: Tensor, rank_size: Positive, op_type: str, group: str
) -> Tensor:
    """This process's share of the rows of `inner_comm_all_reduce`."""
    require_reduction(op_type)
    return scattered(input, rank_size)


@ms.operator(inplace="other", **COLLECTIVE)
def dist_comm_reduce_scatter(
    other: Tensor, input_list: Tensors, rank_size: Positive, op_type: str, group: str
) -> Tensor:
    """Reduces this process's entry of all processes' lists into `other`."""
    require_reduction(op_type)
    require_parts(input_list, "input_list", other, rank_size)
    return other


@ms.operator(inplace="other", **COLLECTIVE)
def dist_comm_reduce_scatter_tensor(
    other: Tensor, input: Tensor, rank_size: Positive, op_type: str, group: str
) -> Tensor:
    """Reduces this process's share of the rows of all processes' inputs into `other`."""
    require_reduction(op_type)
    return matching(other, "other", scattered(input, rank_size))


@ms.operator(**COLLECTIVE)
def inner_comm_all_to_all_v(
    input: Tensor,
    group: str,
    send_numel_list: Size,
    recv_numel_list: Size,
    rank_size: Positive,
    split_sizes_empty: bool,
) -> Tensor:
    """Sends each process a run of the elements of `input`, and joins the runs that it receives.

    The lists count the elements for each process. `split_sizes_empty` says that all are equal.
    """
    return exchanged(input, send_numel_list, recv_numel_list, rank_size, split_sizes_empty)


@ms.operator(writes=("other",), **COLLECTIVE)
def dist_comm_all_to_all_v(
    other: Tensors,
    input: Tensor,
    group: str,
    send_numel_list: Size,
    recv_numel_list: Size,
    rank_size: Positive,
) -> Tensor:
    """Like `inner_comm_all_to_all_v`, and also writes each run into its entry of `other`."""
    result = exchanged(input, send_numel_list, recv_numel_list, rank_size, False)
    require_one_each(len(other), "other", rank_size)
    for at, part in enumerate(other):
        count = recv_numel_list[at]
        require_dtype(part, input.dtype, "other")
        require(part.size == count, f"entry {at} of 'other' needs {count} elements: {part.shape}")
    return result


@ms.operator(inplace="other", **COLLECTIVE)
def dist_comm_all_to_all_v_single(
    other: Tensor,
    input: Tensor,
    group: str,
    send_numel_list: Size,
    recv_numel_list: Size,
    rank_size: Positive,
    split_sizes_empty: bool,
) -> Tensor:
    """Writes the result of `inner_comm_all_to_all_v` into the first elements of `other`."""
    exchanged(input, send_numel_list, recv_numel_list, rank_size, split_sizes_empty)
    require_dtype(other, input.dtype, "other")
    count = sum(recv_numel_list)
    require(
        count <= other.size,
        f"'recv_numel_list' adds up to {count}, but 'other' has {other.size} elements",
    )
    return other
