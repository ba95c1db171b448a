"""Matrix products, as the named operations that engines tile, and the inverse of a matrix."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.linalg.abstract_ops import NamedOperation
from xdsl.dialects.linalg.ops import MatmulOp
from xdsl.ir import Attribute

from opdialect.dialects.linalg import BatchMatmulOp
from opdialect.transforms.lower_linalg.conversions import convert, working_dtype
from opdialect.transforms.lower_linalg.emitter import INDEX, segment_sizes
from opdialect.transforms.lower_linalg.loops import loop_over
from opdialect.transforms.lower_linalg.reshaping import reshaped, sliced, transposed
from opdialect.transforms.lower_linalg.scalars import (
    Number,
    Scalar,
    equal,
    minimum,
    product,
    select,
)
from opdialect.transforms.lower_linalg.tensors import (
    Tensor,
    as_dtype,
    filled,
    mapped,
    require_none,
    stretched,
    tabulate,
    turn,
)
from opdialect.transforms.lower_linalg.uses import Use, lowers


def named(
    cls: type[NamedOperation], inputs: Sequence[Tensor], start: Tensor, **properties: Attribute
) -> Tensor:
    """What a named operation makes of the output `start`."""
    if any(0 in each.shape for each in (*inputs, start)):
        return start
    values = [each.value for each in inputs]
    region = cls.get_hidden_region(values, [start.value])
    (value,) = start.emit.add(
        cls,
        [*values, start.value],
        [start.value.type],
        [region.detach_block(0)],
        operandSegmentSizes=segment_sizes(len(values), 1),
        **properties,
    )
    return Tensor(start.emit, value, start.shape, start.dtype)


def _swapped(matrices: Tensor) -> Tensor:
    *batch, rows, columns = range(matrices.rank)
    return transposed(matrices, [*batch, columns, rows])


@lowers("batch_mat_mul")
def _matmul(use: Use, x: Tensor, y: Tensor, transpose_a: bool, transpose_b: bool) -> Tensor:
    # A sum of int8 products wraps round alike in any wider dtype, and a bool one counts them.
    dtype = "int32" if use.dtype == "bool" else working_dtype(use.dtype)
    left = as_dtype(_swapped(x) if transpose_a else x, dtype)
    right = as_dtype(_swapped(y) if transpose_b else y, dtype)
    *batch, rows, columns = use.shape
    inner = right.shape[-2] if isinstance(right.shape[-2], int) else left.shape[-1]
    left = left.with_shape((*left.shape[:-2], rows, inner))
    right = right.with_shape((*right.shape[:-2], inner, columns))
    if all(size == 1 for size in right.shape[:-2]):
        count = product([*batch, rows])
        factors = reshaped(left, (count, inner)), reshaped(right, (inner, columns))
        found = named(MatmulOp, factors, filled(use.emit, (count, columns), dtype, 0))
    else:
        count = product(batch)
        factors = [
            reshaped(stretched(each, (*batch, *each.shape[-2:])), (count, *each.shape[-2:]))
            for each in (left, right)
        ]
        found = named(BatchMatmulOp, factors, filled(use.emit, (count, rows, columns), dtype, 0))
    return reshaped(as_dtype(found, use.dtype), use.shape)


@lowers("matrix_inverse_ext")
def _inverse(use: Use, input: Tensor) -> Tensor:
    """Gauss-Jordan elimination with partial pivoting, in float64, beside an identity matrix."""
    emit, size, count = use.emit, input.shape[-1], product(input.shape[:-2])
    if 0 in input.shape:
        return input
    matrices = reshaped(input.with_shape((*input.shape[:-2], size, size)), (count, size, size))

    def beside_identity(matrix: Scalar, row: Scalar, column: Scalar) -> Number:
        given = convert(matrices[matrix, row, minimum(column, size - 1)], "float64")
        return select(column < size, given, convert(equal(column - size, row), "float64"))

    def eliminate(step: Scalar, table: Tensor, is_singular: Tensor) -> list[Any]:
        def pivot_row(matrix: Scalar) -> Number:
            def better(row: Scalar, best: Scalar) -> list[Any]:
                is_larger = abs(table[matrix, row, step]) > abs(table[matrix, best, step])
                return [select(is_larger, row, best)]

            return loop_over(emit, step, size, [step], better)[0]

        pivots = tabulate(emit, (count,), "int64", pivot_row)

        def eliminated(matrix: Scalar, row: Scalar, column: Scalar) -> Number:
            pivot = convert(pivots[matrix], INDEX)
            scaled = table[matrix, pivot, column] / table[matrix, pivot, step]
            own = select(equal(row, pivot), step, row)
            cleared = table[matrix, own, column] - table[matrix, own, step] * scaled
            return select(equal(row, step), scaled, cleared)

        def has_no_pivot(so_far: Scalar) -> Number:
            matrix = turn(emit, 0)
            return so_far | equal(table[matrix, convert(pivots[matrix], INDEX), step], 0)

        return [
            tabulate(emit, table.shape, "float64", eliminated),
            mapped(is_singular, "bool", has_no_pivot),
        ]

    first = tabulate(emit, (count, size, 2 * size), "float64", beside_identity)
    table, is_singular = loop_over(
        emit, 0, size, [first, filled(emit, (count,), "bool", 0)], eliminate
    )
    require_none(is_singular, lambda flag: flag, "'input' holds a singular matrix")
    inverses = sliced(table, (0, 0, size), (count, size, size))
    return reshaped(as_dtype(inverses, use.dtype), use.shape)
