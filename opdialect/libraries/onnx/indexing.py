"""Operators that read or write the elements which a tensor of indices names."""

from opdialect.libraries.ms.rules import existing_axis
from opdialect.libraries.onnx.base import Value, body, ms


@body("Gather")
def gather(data: Value, indices: Value, axis: int) -> Value:
    at = existing_axis(axis, data.ndim, "axis")
    if indices.ndim == 1:
        return ms.index_select(data, at, indices)
    taken = ms.index_select(data, at, ms.reshape(indices, (indices.size,)))
    return ms.reshape(taken, (*data.shape[:at], *indices.shape, *data.shape[at + 1 :]))
