"""How the operators that return many pieces lay them out, for shape rules and kernels alike."""


def pieces_of_size(length: int, size: int) -> list[int]:
    """The last piece may be shorter. An empty dimension is one empty piece."""
    count = max((length + size - 1) // size, 1)
    return [min(size, length - at * size) for at in range(count)]


def chunks_of(length: int, count: int) -> list[int]:
    """At most `count` pieces, all but the last of one size."""
    if length % count == 0:
        return [length // count] * count
    return pieces_of_size(length, length // count + 1)


def grid_axis(position: int, indexing: str) -> int:
    """The dimension of a mesh along which one of its vectors runs, and the other way round."""
    return 1 - position if indexing == "xy" and position < 2 else position
