"""Calls MindSpore's operators for `checking.mindspore`, in an interpreter that may lack opdialect.

Both sides write one pickle for each message, of builtin types only, since their NumPy may differ.
"""

import os
import pickle
import sys
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np

PROTOCOL = 4
_HOMES = ("auto_generate.gen_ops_prim", "operations.manually_defined.ops_def")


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


def _primitive_class(class_name: str) -> Any:
    """In any case of letters, since a definition need not know that `relu` is `ReLU`."""
    for name in _HOMES:
        classes = vars(import_module(f"mindspore.ops.{name}"))
        for key in (class_name, *classes):
            if key.lower() == class_name.lower() and isinstance(classes.get(key), type):
                return classes[key]
    return None


def _answer(mindspore: Any, class_name: str, arguments: list[tuple[str, bool, Any]]) -> Any:
    """The results, or why there are none. An argument comes with its name and its `prim_init`."""
    if (cls := _primitive_class(class_name)) is None:
        return f"it has no primitive {class_name}"
    try:
        constructor, settings, inputs = signature(cls).parameters, [], []
        for name, prim_init, value in arguments:
            is_setting = prim_init or name in constructor
            (settings if is_setting else inputs).append(_argument(mindspore, value))
        results = cls(*settings)(*inputs)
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
