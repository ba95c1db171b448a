"""MindSpore's own primitives, as functions of all their arguments in order.

The functions that these return are compiled by MindSpore's `jit`, so they keep to its Python.
"""

from collections.abc import Callable
from typing import Any

from mindspore.ops._primitive_cache import _get_cache_prim
from mindspore.ops.auto_generate import gen_ops_prim
from mindspore.ops.operations import manually_defined

from opdialect.runtime.mindspore.forms import DTYPES_BY_NAME


def primitive_class(name: str) -> Any:
    return getattr(gen_ops_prim, name, None) or getattr(manually_defined, name, None)


def route(primitive: Any, dtypes: tuple[int, ...]) -> Callable[..., Any]:
    """`dtypes` are the positions of the arguments that may name a dtype.

    A primitive takes its leading arguments when it is called, and the rest when it is made.
    """
    called = primitive.__call__.__code__.co_argcount - 1
    if primitive.__init__.__qualname__.startswith("Primitive") or not called:
        called = 1 << 16

    def call(*given: Any) -> Any:
        arguments = ()
        for position in range(len(given)):
            argument = given[position]
            if position in dtypes and isinstance(argument, str):
                argument = DTYPES_BY_NAME[argument]
            arguments += (argument,)
        return _get_cache_prim(primitive)(*arguments[called:])(*arguments[:called])

    return call
