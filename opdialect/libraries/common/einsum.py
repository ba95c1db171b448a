"""Einstein sums, as products of matrices from left to right.

Each axis has a label. That of a letter is its code. Those under an ellipsis count back from -1, so
that they line up as in broadcasting.
"""

import math

from opdialect.api import broadcast, require
from opdialect.libraries.common.base import Value, Values, ms
from opdialect.libraries.ms.bodies import positions, rounded_like
from opdialect.libraries.ms.gradients import widened

_SPACE, _COMMA, _DOT, _DASH, _ARROWHEAD = b" ,.->"
_A, _Z, _LOWER_A, _LOWER_Z = b"AZaz"


def einstein_sum(operands: Values, equation: str) -> Value:
    text = [code for code in equation.encode() if code != _SPACE]
    arrow = text.index(_DASH) if _DASH in text else len(text)
    commas = [-1, *[at for at in range(arrow) if text[at] == _COMMA], arrow]
    require(len(commas) == len(operands) + 1, f"{equation!r} must have a term for each input")

    every_label: list[int] = []
    for at, tensor in enumerate(operands):
        term = text[commas[at] + 1 : commas[at + 1]]
        own = _labels(term, tensor.ndim - (len(term) - term.count(_DOT)), equation)
        require(len(own) == tensor.ndim, f"{equation!r} does not fit the shape {tensor.shape}")
        every_label.extend(own)
    output = _output_labels(text[arrow:], every_label, equation)

    first = operands[0]
    result, labels = _diagonals(widened(first), every_label[: first.ndim])
    later = every_label[first.ndim :]
    for tensor in operands[1:]:
        factor, own = _diagonals(widened(tensor), later[: tensor.ndim])
        later = later[tensor.ndim :]
        result, labels = contracted(result, labels, factor, own, output + later)
    return rounded_like(_arranged(result, labels, output), first)


def _labels(term: list[int], ellipsis_rank: int, equation: str) -> list[int]:
    before, after = term, []
    if _DOT in term:
        dot = term.index(_DOT)
        require(term[dot : dot + 3] == [_DOT] * 3, f"{equation!r} has a stray dot")
        before, after = term[:dot], term[dot + 3 :]
    require(
        all(_A <= code <= _Z or _LOWER_A <= code <= _LOWER_Z for code in (*before, *after)),
        f"each term of {equation!r} may hold only letters and one ellipsis",
    )
    return [*before, *range(-ellipsis_rank, 0), *after] if _DOT in term else term


def _output_labels(from_arrow: list[int], every_label: list[int], equation: str) -> list[int]:
    if not from_arrow:
        kept = [each for each in every_label if each < 0 or every_label.count(each) == 1]
        return sorted(set(kept))
    require(from_arrow[1:2] == [_ARROWHEAD], f"{equation!r} has a '-' without a '>'")
    labels = _labels(from_arrow[2:], -min([0, *every_label]), equation)
    require(
        all(each in every_label and labels.count(each) == 1 for each in labels),
        f"the output of {equation!r} repeats a letter, or has one that no input has",
    )
    return labels


def _diagonals(x: Value, labels: list[int]) -> tuple[Value, list[int]]:
    """With one axis for each label."""
    for label in set(labels):
        count = labels.count(label)
        if count > 1:
            alike = [axis for axis in range(x.ndim) if labels[axis] == label]
            others = [axis for axis in range(x.ndim) if labels[axis] != label]
            size = x.shape[alike[0]]
            require(
                all(x.shape[axis] == size for axis in alike),
                f"axes with one letter must have one size, got shape {x.shape}",
            )
            moved = ms.transpose(x, (*others, *alike))
            joined = ms.reshape(moved, (*moved.shape[:-count], math.prod(moved.shape[-count:])))
            stride = sum([math.prod([size] * power) for power in range(count)])
            x = ms.index_select(joined, -1, positions(size) * stride)
            labels = [*[labels[axis] for axis in others], label]
    return x, labels


def _arranged(x: Value, labels: list[int], wanted: list[int]) -> Value:
    """With the axes of `wanted` in that order, and summed over the rest."""
    summed = [axis for axis, label in enumerate(labels) if label not in wanted]
    if summed:
        x = ms.sum_ext(x, summed, False, x.dtype)
    remaining = [label for label in labels if label in wanted]
    return ms.transpose(x, [remaining.index(label) for label in wanted])


def contracted(
    a: Value, a_labels: list[int], b: Value, b_labels: list[int], needed: list[int]
) -> tuple[Value, list[int]]:
    """The product of two tensors, summed over each label that is not `needed` afterwards."""
    batch = [label for label in a_labels if label in b_labels and label in needed]
    inner = [label for label in a_labels if label in b_labels and label not in needed]
    rows = [label for label in a_labels if label not in b_labels and label in needed]
    columns = [label for label in b_labels if label not in a_labels and label in needed]
    a = _arranged(a, a_labels, batch + rows + inner)
    b = _arranged(b, b_labels, batch + inner + columns)

    rank = len(batch)
    a_batch, b_batch = a.shape[:rank], b.shape[:rank]
    row_shape, column_shape = a.shape[rank : rank + len(rows)], b.shape[rank + len(inner) :]
    inner_shape = broadcast(a.shape[rank + len(rows) :], b.shape[rank : rank + len(inner)])
    a = ms.broadcast_to(a, (*a_batch, *row_shape, *inner_shape))
    b = ms.broadcast_to(b, (*b_batch, *inner_shape, *column_shape))
    product = ms.matmul_ext(
        ms.reshape(a, (*a_batch, math.prod(row_shape), math.prod(inner_shape))),
        ms.reshape(b, (*b_batch, math.prod(inner_shape), math.prod(column_shape))),
    )
    shape = (*product.shape[:rank], *row_shape, *column_shape)
    return ms.reshape(product, shape), batch + rows + columns
