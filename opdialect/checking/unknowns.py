"""Inference with unknowns is sound: it neither refuses nor contradicts a valid call."""

from typing import Any

from opdialect.checking.calls import Call, map_tensors, shape_of, spec
from opdialect.checking.contents import admits
from opdialect.checking.harness import Fault, Harness, described
from opdialect.checking.spelling import type_text, value_text
from opdialect.model.definition import Argument
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.spec import TensorSpec


def check_unknowns(harness: Harness, call: Call) -> None:
    names: dict[str, int] = {}
    arguments = harness.definition.arguments
    hidden = [_hidden(harness, *pair, names) for pair in zip(arguments, call, strict=True)]

    def fault(message: str) -> Fault:
        given = ", ".join(map(value_text, hidden))
        operator = f"{harness.library}[{harness.operator.name!r}]"
        return Fault("inference", message, f"{operator}.infer({given})")

    try:
        inferred = harness.operator.infer(*hidden)
    except OperatorError as error:
        raise fault(f"inference refuses what may be the valid {type_text(call)}: {error}") from None
    except Exception as error:
        raise fault(f"inference raises {described(error)}") from None
    tensors = harness.tensors_among(inferred)
    for (port, result), exact in zip(tensors, harness.probe(call).results or (), strict=False):
        if not admits(result, exact, names):
            gives = f"inference gives {type_text(result)} for '{port.name}'"
            raise fault(f"{gives}, but the arguments {type_text(call)} give {type_text(exact)}")


def _hidden(harness: Harness, argument: Argument, value: Any, names: dict[str, int]) -> Any:
    """`value` with parts of it unknown. `names` collects what the named sizes stand for."""
    chance = harness.search.draw.chance

    def size(number: int) -> int | str | None:
        if chance(0.5):
            return number
        if chance(0.4):
            return None
        name = f"n{number}" if chance(0.6) else f"m{len(names)}"
        names[name] = number
        return name

    def tensor(known: TensorSpec) -> TensorSpec:
        return spec(None if chance(0.15) else tuple(map(size, shape_of(known))), known.dtype)

    if argument.kind is Kind.INT and "tensor" in argument.casts and value is not None:
        shape = (len(value),) if type(value) is tuple else ()
        return spec(shape, "int64") if chance(0.2) and not argument.handler else value
    return map_tensors(value, tensor)
