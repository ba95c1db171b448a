"""A model's tensors as constants."""

import math
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper
from xdsl.dialects.builtin import DenseResourceAttr

from opdialect.dialects.constants import Blob, ResourceKey, TensorConstant
from opdialect.frontends.mapped_files import FilesBeside
from opdialect.frontends.onnx.wire import SMALLEST_MAPPED, checked_text, span_of
from opdialect.model.errors import OperatorError, counted
from opdialect.model.onnx import DTYPE_NAMES
from opdialect.model.spec import TensorSpec
from opdialect.operators.array_constants import dense_of_array
from opdialect.operators.tensor_types import type_of
from opdialect.runtime.numpy.dtypes import numpy_dtype


def dtype_named(number: int) -> str:
    if number in DTYPE_NAMES:
        return DTYPE_NAMES[number]
    name = dict(map(reversed, TensorProto.DataType.items())).get(number, number)
    raise OperatorError(f"the element type {name} is not supported")


class Tensors:
    def __init__(self, path: str, file: memoryview) -> None:
        self._file = file
        self._beside = FilesBeside(path)
        self._small: dict[tuple[tuple[int, ...], str, bytes], TensorConstant] = {}
        """Equal constants share one attribute, so that what is inferred of one holds for all."""

    def constant(self, tensor: TensorProto, name: str) -> TensorConstant:
        """A large one is a resource called `name`, whose bytes stay in their file if they can."""
        dtype = dtype_named(tensor.data_type)
        shape, item_size = tuple(tensor.dims), numpy_dtype(dtype).itemsize
        if min(shape, default=0) < 0:
            raise OperatorError(f"'{name}' has a negative size in its shape {list(shape)}")
        try:
            data = self._bytes_of(tensor)
        except (ValueError, TypeError) as error:
            raise OperatorError(f"the data of '{name}' cannot be read: {error}") from None
        if len(data) != (needed := math.prod(shape) * item_size):
            given = counted(len(data), "byte")
            raise OperatorError(f"'{name}' has {given}, but its shape and type take {needed}")
        if len(data) < SMALLEST_MAPPED:
            return self._dense(shape, dtype, bytes(data))
        key = ResourceKey(name)
        key.blob = Blob(data, item_size)
        type: Any = type_of(TensorSpec(shape, dtype))
        return DenseResourceAttr.from_params(key, type)

    def _dense(self, shape: tuple[int, ...], dtype: str, data: bytes) -> TensorConstant:
        if (key := (shape, dtype, data)) not in self._small:
            array = np.frombuffer(data, numpy_dtype(dtype)).reshape(shape)
            self._small[key] = dense_of_array(array)
        return self._small[key]

    def _bytes_of(self, tensor: TensorProto) -> bytes | memoryview:
        if tensor.data_location == TensorProto.EXTERNAL:
            keys = {entry.key: checked_text(entry.value) for entry in tensor.external_data}
            file = self._beside[keys.get("location", "")]
            start = int(keys.get("offset", 0))
            end = start + int(keys["length"]) if "length" in keys else len(file)
            if not 0 <= start <= end <= len(file):
                raise OperatorError(f"'{keys['location']}' has no bytes {start} to {end}")
            return file[start:end]
        if tensor.HasField("raw_data"):
            return tensor.raw_data
        if (span := span_of(tensor)) is not None:
            return self._file[span]
        return np.asarray(numpy_helper.to_array(tensor)).tobytes()
