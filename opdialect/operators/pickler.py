"""The pickler behind `operators.packing`."""

import pickle
from collections.abc import Callable
from io import BytesIO
from types import FunctionType
from typing import IO, Any, TypeVar

from xdsl.dialects import builtin
from xdsl.ir import Operation, Region

from opdialect.model.function_pickling import FunctionPickler
from opdialect.operators.flat_ir import FlatIR
from opdialect.runtime.dispatch import KernelTable

_Value = TypeVar("_Value")
_FAILURES = (pickle.PicklingError, TypeError, AttributeError, ValueError)


class Parcel:
    """Takes an immutable value through `pickle` by our pickler, and through `deepcopy` as it is.

    What comes out is the value itself.
    """

    def __init__(self, value: Any) -> None:
        self._value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (dumps(self._value),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self._value


def rebuilt_module(flat: FlatIR | Parcel) -> Operation:
    """`copy.copy` hands the parcel over unopened."""
    return (flat._value if isinstance(flat, Parcel) else flat).rebuilt()


class _Pickler(FunctionPickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.tables: list[KernelTable] = []

    def reducer_override(self, obj: Any) -> Any:
        match obj:
            case type():
                return _reduce_class(obj)
            case _ if _is_packed(obj):
                reference = obj.pickled_reference()
                return reference or (_blank, (type(obj),), obj.__getstate__())
            case builtin.UnregisteredAttr():
                return _unregistered_attribute, (obj.parameters,)
            case Operation():
                return FlatIR.rebuilt, (FlatIR.of(obj),)
            case Region():
                return _only_region, (builtin.ModuleOp(obj.clone()),)
            case KernelTable():
                self.tables.append(obj)
        return super().reducer_override(obj)


def dumps(value: Any) -> bytes:
    stream = BytesIO()
    pickler = _Pickler(stream)
    try:
        pickler.dump(value)
    except _FAILURES:
        for table in pickler.tables:
            for (operator, device), kernel in table.items():
                _check_kernel(operator, device, kernel)
        raise
    return stream.getvalue()


def _check_kernel(operator: str, device: str, kernel: Callable[..., Any]) -> None:
    class KernelAlone(_Pickler):
        def persistent_id(self, obj: Any) -> str | None:
            return "elsewhere" if _is_packed(obj) else None

    try:
        KernelAlone(BytesIO()).dump(kernel)
    except _FAILURES as error:
        raise pickle.PicklingError(
            f"the {device} kernel of '{operator}' cannot be pickled: {error}; define the library "
            "and attach the kernel at the top level of a module that can be imported"
        ) from error


def copied(value: _Value) -> _Value:
    """A deep copy that, like `copy.deepcopy`, shares functions with the original."""
    shared: list[Any] = []
    kernels: set[int] = set()

    class Writer(_Pickler):
        def persistent_id(self, obj: Any) -> int | None:
            if isinstance(obj, KernelTable):
                kernels.update(id(kernel) for _, kernel in obj.items())
            if isinstance(obj, FunctionType) or id(obj) in kernels:
                shared.append(obj)
                return len(shared) - 1
            return None

    class Reader(pickle.Unpickler):
        def persistent_load(self, pid: Any) -> Any:
            return shared[pid]

    stream = BytesIO()
    Writer(stream).dump(value)
    return Reader(BytesIO(stream.getvalue())).load()


def _reduce_class(cls: type) -> Any:
    """Classes that were made at run time are made again."""
    if (schema := vars(cls).get("SCHEMA")) is not None:
        return getattr, (schema, "op_class")
    if (recipe := vars(cls).get("RECIPE")) is not None:
        return recipe()
    if "<locals>" in cls.__qualname__ and issubclass(cls, builtin.UnregisteredOp):
        return builtin.UnregisteredOp.with_name, (cls.create().op_name.data,)
    return NotImplemented


def _is_packed(obj: Any) -> bool:
    return hasattr(type(obj), "pickled_reference")


def _unregistered_attribute(parameters: tuple[Any, ...]) -> builtin.UnregisteredAttr:
    name, is_type, *_ = parameters
    return builtin.UnregisteredAttr.with_name_and_type(name.data, is_type.data)(*parameters)


def _blank(cls: type[_Value]) -> _Value:
    return object.__new__(cls)


def _only_region(holder: Operation) -> Region:
    return holder.detach_region(0)
