"""The lowering of each primitive, by its form. Importing a module registers its lowerings."""

from opdialect.transforms.lower_linalg.forms import (
    counting,
    creation,
    gathers,
    layout,
    maps,
    ordering,
    products,
    reductions,
    scatters,
    windows,
)

__all__ = [
    "counting",
    "creation",
    "gathers",
    "layout",
    "maps",
    "ordering",
    "products",
    "reductions",
    "scatters",
    "windows",
]
