"""PyTorch's dtypes by name, and their names."""

from typing import Any

import torch

from opdialect.model.dtypes import COMPLEXES, DTYPES, FLOATS, KNOWN_DTYPES
from opdialect.model.errors import OperatorError

TORCH_DTYPES: dict[str, torch.dtype] = {name: getattr(torch, name) for name in DTYPES}

NAMES: dict[Any, str] = {
    **{dtype: name for name, dtype in TORCH_DTYPES.items()},
    **{name: name for name in KNOWN_DTYPES},
}
"""The name of a tensor's dtype, or of the dtype of a tensor that a shape rule made."""

INEXACT = frozenset(TORCH_DTYPES[name] for name in FLOATS + COMPLEXES)


def torch_dtype(name: str) -> torch.dtype:
    if name not in TORCH_DTYPES:
        raise OperatorError(f"PyTorch has no dtype {name}")
    return TORCH_DTYPES[name]
