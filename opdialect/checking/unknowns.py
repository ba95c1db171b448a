"""Inference with unknowns is sound: it neither refuses nor contradicts a valid call."""

from typing import Any

from opdialect.checking.calls import Call, map_tensors, shape_of, spec
from opdialect.checking.spelling import type_text, value_text
from opdialect.checking.subject import Fault, Subject, described
from opdialect.model.definition import Argument
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.spec import TensorSpec
from opdialect.model.vocabulary import Tensor
from opdialect.rules import sizes


def check_unknowns(subject: Subject, call: Call) -> None:
    names: dict[str, int] = {}
    arguments = subject.definition.arguments
    hidden = [_hidden(subject, *pair, names) for pair in zip(arguments, call, strict=True)]

    def fault(message: str) -> Fault:
        operator = f"{subject.library}[{subject.operator.name!r}]"
        return Fault(
            "inference", message, f"{operator}.infer({', '.join(map(value_text, hidden))})"
        )

    try:
        inferred = subject.operator.infer(*hidden)
    except OperatorError as error:
        raise fault(f"inference refuses what may be the valid {type_text(call)}: {error}") from None
    except Exception as error:
        raise fault(f"inference raises {described(error)}") from None
    pairs = zip(subject.definition.results, inferred, strict=True)
    tensors = [pair for pair in pairs if pair[0].kind is Kind.TENSOR]
    for (port, result), exact in zip(tensors, subject.probe(call).results or (), strict=False):
        if not _admits(result, exact, names):
            gives = f"inference gives {type_text(result)} for '{port.name}'"
            raise fault(f"{gives}, but the arguments {type_text(call)} give {type_text(exact)}")


def _hidden(subject: Subject, argument: Argument, value: Any, names: dict[str, int]) -> Any:
    """`value` with parts of it unknown. `names` collects what the named sizes stand for."""
    chance = subject.search.draw.chance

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


def _admits(inferred: Any, exact: Any, names: dict[str, int]) -> bool:
    if inferred is None:
        return True
    if type(exact) is not Tensor:
        members = zip(inferred, exact, strict=False)
        return len(inferred) == len(exact) and all(_admits(*pair, names) for pair in members)
    if inferred.dtype not in (None, exact.dtype):
        return False
    if inferred.shape is None:
        return True
    numbers = [
        sizes.substitute(sizes.parse_size(size), names) if isinstance(size, str) else size
        for size in inferred.shape
    ]
    pairs = zip(numbers, exact.shape, strict=False)
    return len(numbers) == exact.ndim and all(number in (None, size) for number, size in pairs)
