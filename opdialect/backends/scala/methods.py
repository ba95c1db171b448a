"""One operator as a method of the NDArray or the Symbol API."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from opdialect.backends.scala.text import comment_text, scala_identifiers, scala_string, scaladoc
from opdialect.model.definition import Argument, Definition
from opdialect.model.kinds import Kind
from opdialect.model.python_text import python_literal

_TYPES = {
    Kind.BOOL: "Boolean",
    Kind.INT: "Int",
    Kind.FLOAT: "Double",
    Kind.NUMBER: "Double",
    Kind.STRING: "String",
}
_LINE_LENGTH = 98


@dataclass(frozen=True)
class Api:
    tensor: str
    """The class of its tensors."""
    is_eager: bool
    summary: str


APIS = (
    Api("NDArray", True, "Each runs at once."),
    Api("Symbol", False, "Each adds a node to a graph, with a variable for each missing input."),
)


class Method:
    """The parameters of one method. They need not all be those of one operator."""

    def __init__(
        self, api: Api, arguments: Iterable[Argument], generic: Iterable[str] = ()
    ) -> None:
        """The `generic` ones have the type `T`."""
        self.api = api
        self.arguments = {argument.name: argument for argument in arguments}
        self.generic = frozenset(generic)
        own = ("name",) * (not api.is_eager) + ("evidence",) * bool(self.generic)
        self.names = scala_identifiers(self.arguments, own)

    def write(self, name: str, doc: list[str], has_list: bool, body: list[str]) -> list[str]:
        parameters = [*map(self._parameter, self.arguments.values())]
        tags = [line for argument in self.arguments.values() for line in self._tag(argument)]
        result, evidence = self.api.tensor, ""
        if not self.api.is_eager:
            parameters.append("name: Option[String] = None")
            tags.append("@param name The name of the node.")
        elif has_list:
            result = f"IndexedSeq[{result}]"
        if self.generic:
            name, evidence = f"{name}[T]", f"(implicit evidence: Parameter[{self.api.tensor}, T])"
        head = [f"def {name}({', '.join(parameters)}){evidence}: {result} ="]
        if len(head[0]) > _LINE_LENGTH:
            listed = ",\n".join(f"    {parameter}" for parameter in parameters).split("\n")
            head = [f"def {name}(", *listed, f"){evidence}: {result} ="]
        return [*scaladoc([*doc, *[""] * bool(doc and tags), *tags]), *head, *indented(body)]

    def call(
        self, callee: str, definition: Definition, has_list: bool, given: Sequence[str] = ()
    ) -> list[str]:
        """`given` names our parameter for each of the operator's, where they are not the same."""
        steps = []
        for at, argument in enumerate(definition.parameters):
            own = self.arguments[given[at] if given else argument.name]
            values = [scala_string(argument.name), self.names[own.name]]
            if argument.is_operand:
                step = "written" if argument.written and self.api.is_eager else "input"
            else:
                step = "option" if self._may_be_omitted(own) else "set"
                values += map(scala_string, argument.choices or argument.dtypes)
            steps.append(f".{step}({', '.join(values)})")
        if definition.mxnet.count:
            steps.append(f".count({scala_string(definition.mxnet.count)})")
        if self.api.is_eager:
            steps.append(".results()" if has_list else ".result()")
        else:
            steps.append(".node(name)")
        start = f"new Call({scala_string(callee)})"
        line = start + "".join(steps)
        return [line] if len(line) < _LINE_LENGTH - 4 else [start, *indented(steps)]

    def _may_be_omitted(self, argument: Argument) -> bool:
        is_variable = argument.is_operand and not (self.api.is_eager or argument.depth)
        return is_variable or argument.name in self.generic or not argument.required

    def _parameter(self, argument: Argument) -> str:
        type = self._element(argument)
        type = f"{'Seq[' * argument.depth}{type}{']' * argument.depth}"
        # Where None is not the default, it has to be told apart from "not given".
        if argument.optional and argument.default is not None:
            type = f"Option[{type}]"
        if self._may_be_omitted(argument):
            type = f"Option[{type}] = None"
        return f"{self.names[argument.name]}: {type}"

    def _element(self, argument: Argument) -> str:
        if argument.name in self.generic:
            return "T"
        if argument.is_operand:
            return self.api.tensor
        type = _TYPES.get(argument.kind.base, "Any")
        return "Long" if type == "Int" and ("bits", 64) in argument.labels else type

    def _tag(self, argument: Argument) -> list[str]:
        name, notes = self.names[argument.name], [argument.doc]
        if name != argument.name:
            notes.append(f"MXNet calls it {argument.name}.")
        if argument.is_operand and argument.depth:
            notes.append("A variable-length input.")
        if argument.written:
            notes.append("Written in place.")
        if choices := argument.choices or argument.dtypes:
            notes.append(f"One of {', '.join(choices)}.")
        if not argument.required and argument.default is not None:
            notes.append(f"Default: {python_literal(argument.default)}.")  # pyright: ignore[reportArgumentType]
        first, *others = comment_text(" ".join(notes)) or [""]
        return [f"@param {name} {first}", *others]


def indented(lines: Iterable[str]) -> list[str]:
    return [line and f"  {line}" for line in lines]


def gives_list(definition: Definition) -> bool:
    return [result.depth for result in definition.results] != [0]


def operator_method(api: Api, name: str, definition: Definition, callee: str) -> list[str]:
    method, has_list = Method(api, definition.parameters), gives_list(definition)
    return method.write(name, _doc(definition), has_list, method.call(callee, definition, has_list))


def distribution_method(
    api: Api, name: str, scalar: tuple[str, Definition], tensor: tuple[str, Definition]
) -> list[str]:
    """Chooses between two callees. The inputs of one are the first parameters of the other."""
    (scalar_callee, of_scalars), (tensor_callee, of_tensors) = scalar, tensor
    inputs = [argument.name for argument in of_tensors.operands]
    given = [*inputs, *(argument.name for argument in of_scalars.parameters[len(inputs) :])]
    shown = (replace(a, name=n) for a, n in zip(of_scalars.parameters, given, strict=True))
    others = (argument for argument in of_tensors.parameters if argument.name not in given)
    method = Method(api, [*shown, *others], inputs)
    has_list = gives_list(of_scalars) or gives_list(of_tensors)
    body = [
        "if (evidence.isScalar)",
        *indented(method.call(scalar_callee, of_scalars, has_list, given)),
        "else",
        *indented(method.call(tensor_callee, of_tensors, has_list)),
    ]
    choice = f"With numbers it calls {scalar_callee}, and with {api.tensor}s {tensor_callee}."
    return method.write(name, comment_text(f"{of_scalars.doc}\n\n{choice}"), has_list, body)


def _doc(definition: Definition) -> list[str]:
    paragraphs = [definition.doc]
    if definition.aliases:
        paragraphs.append(f"Aliases: {', '.join(definition.aliases)}.")
    if definition.mxnet.count:
        paragraphs.append(f"It takes any number of inputs; {definition.mxnet.count} is filled in.")
    return comment_text("\n\n".join(paragraphs))
