"""Products of matrices whose rows come in groups, with sizes that only a run tells.

A body cannot slice by the contents of a tensor, and multiplying each row by the weights of every
group would waste nearly all of the work. So each group's rows are copied into tiles of one height,
with zeros to fill its last tile, and one batched product multiplies the tiles. At the mean height
of a group, two tiles for each group are always enough.
"""

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import looked_up, positions, sums_at
from opdialect.libraries.ms.serving.bodies import plus


def _group_of_each_row(counts: Value, rows: int) -> Value:
    """This also refuses counts that are negative, or that do not add up to `rows`."""
    return op.repeat_interleave_tensor(positions(counts.size), counts, 0, rows)


def _tiling(counts: Value, rows: int) -> tuple[int, Value, Value]:
    """The height of a tile, the group of each tile, and each row's place among the tiles' rows."""
    groups = counts.size
    height = max((rows + groups - 1) // groups, 1)
    tile_counts = (counts + (height - 1)) // height
    tile_ends = op.cumsum_ext(tile_counts, 0)
    # The tiles that no group needs go to the last one.
    owners = op.searchsorted(tile_ends, positions(2 * groups), right=True)
    filling = tile_counts * height - counts
    filling_before = op.cumsum_ext(filling, 0) - filling
    places = positions(rows) + looked_up(filling_before, _group_of_each_row(counts, rows))
    return height, op.minimum(owners, groups - 1), places


def _as_tiles(matrix: Value, places: Value, count: int, height: int) -> Value:
    return op.reshape(sums_at(matrix, 0, places, count * height), (count, height, matrix.shape[1]))


def _rows_times_weights(x: Value, weights: Value, counts: Value) -> Value:
    """Each group of rows of `x`, times that group's matrix in `weights`."""
    height, owners, places = _tiling(counts, x.shape[0])
    tiles = _as_tiles(x, places, owners.size, height)
    products = op.batch_mat_mul(tiles, op.index_select(weights, 0, owners))
    rows = op.reshape(products, (owners.size * height, weights.shape[2]))
    return op.index_select(rows, 0, places)


def for_each_row(by_group: Value, counts: Value, rows: int) -> Value:
    """The vector of each row's group. Without `counts`, one vector serves all rows."""
    if by_group is None or counts is None:
        return by_group
    return op.index_select(by_group, 0, _group_of_each_row(counts, rows))


def affine(x: Value, weight: Value, bias: Value, counts: Value) -> Value:
    """`x @ weight + bias`. With `counts`, each group of rows has a weight and a bias of its own."""
    product = op.matmul_ext(x, weight) if counts is None else _rows_times_weights(x, weight, counts)
    return plus(product, for_each_row(bias, counts, x.shape[0]))


def products_over_rows(left: Value, right: Value, counts: Value) -> Value:
    """For each group, its rows of `left` transposed, times its rows of `right`."""
    height, owners, places = _tiling(counts, left.shape[0])
    left_tiles = _as_tiles(left, places, owners.size, height)
    right_tiles = _as_tiles(right, places, owners.size, height)
    return sums_at(op.batch_mat_mul(left_tiles, right_tiles, True), 0, owners, counts.size)
