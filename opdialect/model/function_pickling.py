"""Pickles by value the functions that cannot be imported: lambdas, closures and those of a script.

Kernels are mostly such functions, if only because they are written `@operator.kernel def _`.
"""

import builtins
import dis
import marshal
import pickle
import sys
from collections.abc import Iterable, Iterator
from functools import reduce
from importlib import import_module
from importlib.util import MAGIC_NUMBER
from types import CellType, CodeType, FunctionType, ModuleType
from typing import IO, Any

from opdialect.model.importing import importable_module

_FUNCTION_FIELDS = (
    *("__name__", "__qualname__", "__module__", "__doc__"),
    *("__defaults__", "__kwdefaults__", "__dict__"),
)


class FunctionPickler(pickle.Pickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._namespaces: dict[int, dict[str, Any]] = {}
        """Stand-ins for globals, so that functions which shared theirs still do."""

    def reducer_override(self, obj: Any) -> Any:
        match obj:
            case FunctionType() if not _is_importable(obj):
                return self._reduce_function(obj)
            case CodeType():
                return _load_code, (MAGIC_NUMBER, marshal.dumps(obj))
            case CellType() if obj != CellType():
                return _new_cell, (), (obj.cell_contents,), None, None, _fill_cell
            case CellType():
                return _new_cell, ()
            case ModuleType() if sys.modules.get(obj.__name__) is obj:
                return import_module, (obj.__name__,)
        return NotImplemented

    def _reduce_function(self, function: FunctionType) -> tuple[Any, ...]:
        """What it refers to comes after it, as state, because that may refer back to it."""
        outer, code = function.__globals__, function.__code__
        module = importable_module(outer.get("__name__"))
        if module is not None and vars(module) is outer:
            home, used = module, {}
        else:
            blank = {"__name__": outer.get("__name__"), "__builtins__": builtins}
            home = self._namespaces.setdefault(id(outer), blank)
            used = {name: outer[name] for name in _global_names(code) if name in outer}
        fields = {name: getattr(function, name) for name in _FUNCTION_FIELDS}
        arguments = (code, home, function.__closure__)
        state = (fields, used, _submodules(used.values(), code))
        return _new_function, arguments, state, None, None, _fill_function


def _is_importable(function: FunctionType) -> bool:
    path = function.__qualname__.split(".")
    module = importable_module(function.__module__)
    return reduce(lambda owner, name: getattr(owner, name, None), path, module) is function


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if "GLOBAL" in step.opname)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_names(inner)


def _submodules(values: Iterable[Any], code: CodeType) -> list[ModuleType]:
    """After `import a.b` the variable is `a`, so only the attributes that are read tell of `b`."""
    modules = [value for value in values if isinstance(value, ModuleType)]
    for module in modules:
        inner = (sys.modules.get(f"{module.__name__}.{name}") for name in code.co_names)
        modules += [each for each in inner if each is not None and each not in modules]
    return modules


def _load_code(magic: bytes, code: bytes) -> CodeType:
    if magic != MAGIC_NUMBER:
        raise pickle.UnpicklingError(
            "a kernel was pickled by value in another version of Python; "
            "to share it, define its library in a module that both can import"
        )
    return marshal.loads(code)


def _new_cell() -> CellType:
    return CellType()


def _fill_cell(cell: CellType, contents: tuple[Any]) -> None:
    (cell.cell_contents,) = contents


def _new_function(
    code: CodeType, home: ModuleType | dict[str, Any], closure: tuple[CellType, ...] | None
) -> FunctionType:
    return FunctionType(code, vars(home) if isinstance(home, ModuleType) else home, closure=closure)


def _fill_function(function: FunctionType, state: tuple[Any, ...]) -> None:
    fields, used, _ = state
    for name, value in fields.items():
        setattr(function, name, value)
    function.__globals__.update(used)
