"""The two calling conventions: the wheel's functions, and users' kernels."""

from collections.abc import Sequence

from opdialect.backends.mindspore import cpp
from opdialect.backends.mindspore.units import Parameter, Unit
from opdialect.dialects.shapecalc.types import Form
from opdialect.model.kinds import Kind

_BOXED = {
    Kind.TENSOR: "TensorPtr",
    Kind.BOOL: "BoolImmPtr",
    Kind.FLOAT: "FP32ImmPtr",
    Kind.NUMBER: "ScalarPtr",
    Kind.STRING: "StringImmPtr",
    **dict.fromkeys((Kind.INT, Kind.UNSIGNED, Kind.ENUM, Kind.DTYPE), "Int64ImmPtr"),
}
_PLAIN = {
    Kind.TENSOR: "Tensor",
    Kind.BOOL: "bool",
    Kind.FLOAT: "double",
    Kind.NUMBER: "Number",
    **dict.fromkeys((Kind.INT, Kind.UNSIGNED), "int64_t"),
    **dict.fromkeys((Kind.STRING, Kind.ENUM, Kind.DTYPE), "std::string_view"),
}


def wheel_types(parameter: Parameter) -> tuple[str, str]:
    """The types that the wheel may take it as: the usual one, and the one of a view operator."""
    form = parameter.form
    boxed = "ValueTuplePtr" if form.depth else _BOXED[parameter.kind]
    if form.optional:
        return f"std::optional<{boxed}>", f"std::optional<{boxed}>"
    is_int = _BOXED[parameter.kind] == "Int64ImmPtr"
    return boxed, _wrapped("int64_t", form) if is_int else boxed


def wheel_result(unit: Unit) -> str:
    types = [_wrapped("TensorPtr", form._replace(optional=False)) for form in unit.results]
    types += ["CommHandlePtr"] * unit.dispatch.collective
    return types[0] if len(types) == 1 else f"std::tuple<{', '.join(types)}>"


def wheel_parameters(unit: Unit) -> Sequence[str]:
    is_view = unit.record is not None and unit.record.view is not None
    types = unit.wheel_parameters or [wheel_types(each)[is_view] for each in unit.parameters]
    return [f"const {type}&" for type in types]


def kernel_parameters(unit: Unit) -> list[str]:
    """The arguments, and then each result that is no argument."""
    ports = [
        (each.name, "Output" if each.written else _PLAIN[each.kind], each.form)
        for each in unit.parameters
    ]
    taken = {name for name, *_ in ports}
    for position, form in enumerate(unit.results):
        if unit.inplace[position] is None:
            name = unit.result_names[position] if unit.result_names else "out"
            while name in taken:
                name += str(position)
            taken.add(name)
            ports.append((name, "Output", form))
    return [f"{_passed(element, form)} {cpp.identifier(name)}" for name, element, form in ports]


def _passed(element: str, form: Form) -> str:
    return f"const {_wrapped(element, form)}&" if form.depth else _wrapped(element, form)


def _wrapped(element: str, form: Form) -> str:
    listed = f"{'std::vector<' * form.depth}{element}{'>' * form.depth}"
    return f"std::optional<{listed}>" if form.optional else listed
