"""The wheel's own operators, as the C++ functions that stubs call."""

from opdialect.backends.cpp import syntax
from opdialect.backends.cpp.bindings import Binding, Parameter
from opdialect.model.errors import counted
from opdialect.model.kinds import Kind
from opdialect.native.mindspore.wheel import Wheel

HOST = "MindSpore"

_BOXED = {
    Kind.TENSOR: "TensorPtr",
    Kind.BOOL: "BoolImmPtr",
    Kind.INT: "Int64ImmPtr",
    Kind.FLOAT: "FP32ImmPtr",
    Kind.NUMBER: "ScalarPtr",
    Kind.STRING: "StringImmPtr",
}
_NUMBERED = (Kind.ENUM, Kind.DTYPE)
"""The wheel takes an int for each of these strings."""


class WheelOperators:
    """With no wheel to read, the types are those that its operators usually take."""

    header = "opdialect/builtin.h"
    namespace = "mindspore::kernel::pyboost"

    def __init__(self, wheel: Wheel | None = None) -> None:
        self._wheel = wheel

    def declaration(self, binding: Binding) -> tuple[str, list[str]]:
        if self._wheel:
            return self._wheel.functions[binding.stub.function]
        record = binding.stub.record
        is_view = record is not None and record.view is not None
        return _result(binding), [_type_of(each, is_view) for each in binding.parameters]


def mismatch(wheel: Wheel, binding: Binding) -> str | None:
    """How the wheel's operator differs from the stub. Arguments match by position."""
    result, types = wheel.functions[binding.stub.function]
    if binding.stub.class_name not in wheel.classes:
        return f"its class is not '{binding.stub.class_name}' in {wheel.title}"
    if len(types) != len(binding.parameters):
        count = counted(len(types), "argument")
        return f"it takes {count} in {wheel.title}, not {len(binding.parameters)}"
    for parameter, type in zip(binding.parameters, types, strict=True):
        expected = _type_of(parameter, is_view=False)
        if type not in (expected, _type_of(parameter, is_view=True)):
            return f"'{parameter.name}' is {type} in {wheel.title}, not {expected}"
    if result != _result(binding):
        return f"it returns {result} in {wheel.title}, not {_result(binding)}"
    return None


def _type_of(parameter: Parameter, is_view: bool) -> str:
    """A view operator takes its ints unboxed."""
    _, kind, form = parameter
    base = Kind.INT if kind in _NUMBERED else kind.base
    if is_view and base is Kind.INT and not form.optional:
        return syntax.nested_type("int64_t", form.depth)
    return syntax.nested_type("ValueTuplePtr" if form.depth else _BOXED[base], 0, form.optional)


def _result(binding: Binding) -> str:
    types = [syntax.nested_type("TensorPtr", form.depth) for form in binding.results]
    if binding.stub.dispatch.collective:
        types.append("CommHandlePtr")
    return types[0] if len(types) == 1 else f"std::tuple<{', '.join(types)}>"
