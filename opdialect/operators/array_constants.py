"""Tensor constants, to and from NumPy arrays."""

from typing import Any

import numpy as np
from xdsl.dialects.builtin import BytesAttr, DenseIntOrFPElementsAttr

from opdialect.model.spec import TensorSpec
from opdialect.operators.tensor_types import dtype_of, type_of
from opdialect.runtime.numpy.dtypes import numpy_dtype


def dense_of_array(array: np.ndarray) -> DenseIntOrFPElementsAttr:
    # xDSL stores true as all ones.
    data = (-array.view(np.int8) if array.dtype == bool else array).tobytes()
    type: Any = type_of(TensorSpec(array.shape, array.dtype))
    return DenseIntOrFPElementsAttr(type, BytesAttr(data))


def array_of_dense(dense: DenseIntOrFPElementsAttr) -> np.ndarray:
    """Do not write it: it may use the constant's own bytes."""
    dtype, data = dtype_of(dense.get_element_type()), dense.data.data
    assert dtype is not None
    if dtype == "bool":
        return np.frombuffer(data, np.uint8).astype(bool).reshape(dense.get_shape())
    return np.frombuffer(data, numpy_dtype(dtype)).reshape(dense.get_shape())
