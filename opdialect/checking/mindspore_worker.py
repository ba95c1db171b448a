"""Calls MindSpore's operators for `checking.mindspore`, in an interpreter that may lack opdialect.

Both sides write one pickle for each message, of builtin types only, since their NumPy may differ.
"""

import os
import pickle
import sys
from importlib import import_module
from typing import Any

import numpy as np

PROTOCOL = 4


def packed(array: np.ndarray) -> dict[str, Any]:
    """bfloat16 travels as float32, which holds it exactly."""
    dtype = array.dtype.name
    data = (array.astype("float32") if dtype == "bfloat16" else array).tobytes()
    return {"dtype": dtype, "shape": array.shape, "data": data}


def unpacked(tensor: dict[str, Any]) -> np.ndarray:
    dtype = "float32" if tensor["dtype"] == "bfloat16" else tensor["dtype"]
    return np.frombuffer(tensor["data"], dtype).reshape(tensor["shape"]).copy()


def _argument(mindspore: Any, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple([_argument(mindspore, member) for member in value])
    if not isinstance(value, dict):
        return value
    dtype = getattr(mindspore, "bool_" if value["dtype"] == "bool" else value["dtype"])
    return mindspore.Tensor(unpacked(value), dtype) if "data" in value else dtype


def _tensors(mindspore: Any, value: Any) -> list[dict[str, Any]]:
    if isinstance(value, tuple | list):
        return [tensor for member in value for tensor in _tensors(mindspore, member)]
    if not isinstance(value, mindspore.Tensor):
        return []
    if value.dtype == mindspore.bfloat16:
        return [packed(value.float().asnumpy()) | {"dtype": "bfloat16"}]
    return [packed(value.asnumpy())]


def _answer(
    mindspore: Any, class_name: str, settings: tuple[Any, ...], inputs: tuple[Any, ...]
) -> Any:
    """The results, or why there are none."""
    primitives = import_module("mindspore.ops.auto_generate.gen_ops_prim")
    if not hasattr(primitives, class_name):
        return f"it has no primitive {class_name}"
    try:
        primitive = getattr(primitives, class_name)(*_argument(mindspore, settings))
        results = primitive(*_argument(mindspore, inputs))
        # Kernels run on another thread, whose failure would otherwise meet the next call.
        import_module("mindspore.common.api")._pynative_executor.sync()
        return _tensors(mindspore, results)
    except Exception as error:
        return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


def _serve() -> None:
    # What MindSpore prints must not end up among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(message: Any) -> None:
        pickle.dump(message, answers, PROTOCOL)
        answers.flush()

    try:
        mindspore = import_module("mindspore")
    except Exception as error:
        send(f"{type(error).__name__}: {error}")
        return
    send([])
    while sys.stdin.buffer.peek(1):  # pyright: ignore[reportAttributeAccessIssue]
        send(_answer(mindspore, *pickle.load(sys.stdin.buffer)))


if __name__ == "__main__":
    _serve()
