"""The `ms` operators that need more than an adapter: several nodes, or a choice between nodes.

Each function takes the call and then the operator's arguments by position, and returns the
results that GE can give, in order.
"""

from opdialect.transforms.lower_ge.decompositions import (
    arithmetic,
    losses,
    products,
    views,
    windows,
)
from opdialect.transforms.lower_ge.decompositions.common import DECOMPOSITIONS

__all__ = ["DECOMPOSITIONS", "arithmetic", "losses", "products", "views", "windows"]
