from typing import Annotated

import numpy as np

import opdialect
from opdialect import Constraint, OperatorError, Tensor, require

llm = opdialect.Dialect("llm")

FLOATS = ("bfloat16", "float32", "float64")
Heads = Annotated[Tensor, Constraint(dtypes=FLOATS, ranks=(3,), strided=True)]
Pages = Annotated[Tensor, Constraint(dtypes=FLOATS, ranks=(4,))]
Indices = Annotated[Tensor, Constraint(dtypes=("int64",), ranks=(1,))]
Base = Annotated[float, Constraint(minimum=1)]


@llm.operator
def rope(x: Heads, positions: Indices, base: Base = 10000.0, inverse: bool = False) -> Tensor:
    """Rotates each pair of features of x[token, head] by an angle that grows with the position."""
    require(positions.shape[0] == x.shape[0], f"'positions' must have {x.shape[0]} elements")
    require(x.shape[2] % 2 == 0, f"'x' must have an even number of features, got {x.shape[2]}")
    return Tensor(x.shape, x.dtype)


@rope.gradient
def _(positions, base, inverse, dout):
    return rope(dout, positions, base, not inverse), None


@rope.kernel
def _(x, positions, base, inverse):
    half = x.shape[2] // 2
    angles = positions[:, None, None] * base ** (-np.arange(half) / half)
    cos, sin = np.cos(angles), np.sin(-angles if inverse else angles)
    low, high = x[..., :half], x[..., half:]
    return np.concatenate([low * cos - high * sin, high * cos + low * sin], 2).astype(x.dtype)


def require_fit(name, rows, cache, slots):
    wanted = (slots.shape[0], *cache.shape[2:])
    require(rows.shape == wanted, f"'{name}' must have the shape {wanted}, got {rows.shape}")
    require(rows.dtype == cache.dtype, f"'{name}' must be {cache.dtype}, as its cache is")


@llm.operator(writes=("key_cache", "value_cache"), differentiable=False)
def write_kv(
    keys: Heads,
    key_cache: Pages,
    slots: Indices,
    values: Heads | None = None,
    value_cache: Pages | None = None,
) -> None:
    """Stores each token in its slot of cache[page, row]. A negative slot marks padding."""
    require_fit("keys", keys, key_cache, slots)
    require((values is None) == (value_cache is None), "'values' and 'value_cache' go together")
    if values is not None and value_cache is not None:
        require(value_cache.shape[:2] == key_cache.shape[:2], "the caches must have the same pages")
        require_fit("values", values, value_cache, slots)


@write_kv.kernel
def _(keys, key_cache, slots, values, value_cache):
    pages, rows = key_cache.shape[:2]
    if (slots >= pages * rows).any():
        raise OperatorError("a slot lies past the end of the cache")
    for token in np.flatnonzero(slots >= 0):
        key_cache[divmod(slots[token], rows)] = keys[token]
        if values is not None:
            value_cache[divmod(slots[token], rows)] = values[token]
