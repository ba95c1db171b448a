"""One chain of calls, read into a definition."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar

from opdialect.diagnostics import DiagnosticError, error_at
from opdialect.dialects.ge.types import ATTRIBUTE_TYPES, DATA_TYPES, SCHEMA_LABEL, TYPE_LABEL
from opdialect.frontends.ge.chains import Call, Chain, Header, Text
from opdialect.frontends.ge.defaults import DefaultError, read_default
from opdialect.frontends.ge.dtype_sets import FILLERS, MEMBERS, MISSPELLINGS
from opdialect.model.definition import ABSENT, Argument, Definition, Labels, Port, Result, irdl_name
from opdialect.model.errors import counted, suggest
from opdialect.model.kinds import Kind
from opdialect.model.validation import RESERVED_ATTRIBUTES
from opdialect.operators.type_variables import TYPE_VARIABLE_LABEL

_WORD = re.compile(r"\w+")
_QUOTED_WORD = re.compile(r'"(\w+)"')


class _SchemaReader:
    """What the two ways of registering an operator have in common."""

    STEPS: ClassVar[dict[str, Callable[..., None]]]

    def __init__(self, header: Header, chain: Chain, dialect: str) -> None:
        self.header = header
        self.chain = chain
        self.dialect = dialect
        self.name = ""
        self.inputs: list[Argument] = []
        self.attributes: list[Argument] = []
        self.outputs: list[Result] = []
        self.graphs: list[Port] = []
        self.labels: Labels = ((SCHEMA_LABEL, True),)

    def run(self, calls: list[Call]) -> None:
        for call in calls:
            with self.header.report.collecting():
                if call.name not in self.STEPS:
                    hint = suggest(call.name, self.STEPS)
                    raise self.error(call.offset, f"unknown step '{call.name}'{hint}")
                self.STEPS[call.name](self, call)

    def definition(self) -> Definition:
        taken = {*RESERVED_ATTRIBUTES, *(port.name for port in self.inputs)}
        attributes = [
            replace(port, name=f"{port.name}_attr", spelling=port.name)
            if port.name in taken
            else port
            for port in self.attributes
        ]
        return Definition(
            self.dialect,
            self.name,
            (*self.inputs, *attributes),
            tuple(self.outputs),
            tuple(self.graphs),
            # GE has both If and _If, and IRDL allows an underscore only at the end.
            symbol=irdl_name(self.name) + "_" * self.name.startswith("_"),
            class_name=self.name,
            dispatch=False,
            labels=self.labels,
            doc=self.chain.brief,
            location=self.header.location(self.chain.head.offset),
        )

    def add_port(
        self,
        name: Text,
        is_input: bool,
        form: str,
        dtypes: tuple[str, ...] = (),
        labels: Labels = (),
    ) -> None:
        facts = {
            "depth": int(form == "variadic"),
            "optional": form == "optional",
            "dtypes": dtypes,
            "labels": labels,
            "location": self.header.location(name.offset),
        }
        if is_input:
            default = None if form == "optional" else ABSENT
            self.inputs.append(Argument(name.text, default=default, **facts))
        else:
            self.outputs.append(Result(name.text, **facts))

    def add_attribute(
        self, name: Text, type_: Text, default: Text | None, types: dict[str, tuple[Kind, int]]
    ) -> None:
        type_name = type_.text.rpartition("::")[2]
        if type_name not in types:
            hint = suggest(type_name, types)
            raise self.error(type_.offset, f"unknown attribute type '{type_name}'{hint}")
        kind, depth = types[type_name]
        value = ABSENT
        if default is not None:
            try:
                value = read_default(default.text, kind, depth)
            except DefaultError as error:
                message = f"bad default of the {type_name} '{name.text}': {error}"
                raise self.error(default.offset, message) from None
        self.attributes.append(
            Argument(
                name.text,
                kind,
                depth,
                optional=value is None,
                labels=((TYPE_LABEL, type_name),) if kind is Kind.ANY else (),
                location=self.header.location(name.offset),
                default=value,
            )
        )

    def arguments(self, call: Call, count: int) -> list[Text]:
        arguments = call.arguments(count)
        if len(arguments) < count or not all(argument.text for argument in arguments):
            raise self.error(call.offset, f"{call.name} takes {counted(count, 'argument')}")
        return arguments

    def identifier(self, text: Text) -> Text:
        if not text.text.isidentifier():
            raise self.error(text.offset, "expected a name")
        return text

    def error(self, offset: int, message: str) -> DiagnosticError:
        subject = f"{self.name}: " if self.name else ""
        return error_at(self.header.location(offset), subject + message)

    def report_bad_end(self, message: str) -> None:
        end = self.chain.end
        place = self.header.location(end.offset if end.text else self.chain.head.offset)
        self.header.report.error(place, f"{self.name}: {message}")

    def warn(self, offset: int, message: str) -> None:
        self.header.report.warning(self.header.location(offset), f"{self.name}: {message}")


class MacroReader(_SchemaReader):
    """`REG_OP(Name).INPUT(x, TensorType({...}))...OP_END_FACTORY_REG(Name)`"""

    def read(self) -> Definition:
        head, calls = self.chain.head, self.chain.calls
        is_custom = head.name == "REG_CUST_OP"
        self.name = "Cust" * is_custom + self.identifier(head.inside.stripped()).text
        self.variables: dict[str, tuple[str, ...]] = {}
        self.repaired: set[str] = set()
        self.is_closed = False
        # A type variable is usually defined below its uses, and a promotion names other variables.
        self.run(sorted(calls, key=lambda c: (c.name != "DATATYPE", "Promote" in c.inside.text)))
        if not self.is_closed:
            problem = (
                "expected '.' and a step, or" if self.chain.end.text else "the chain lacks its"
            )
            self.report_bad_end(f"{problem} .OP_END_FACTORY_REG({self.name})")
        return self.definition()

    def port(self, call: Call, is_input: bool, form: str) -> None:
        name, type_ = self.arguments(call, 2)
        if variable := _QUOTED_WORD.fullmatch(type_.text):
            dtypes = self.variable(variable[1], type_.offset)
            labels = ((TYPE_VARIABLE_LABEL, variable[1]),)
        else:
            dtypes, labels = self.dtypes(type_), ()
        self.add_port(self.identifier(name), is_input, form, dtypes, labels)

    def attribute(self, call: Call, required: bool) -> None:
        name, type_, *default = self.arguments(call, 2 if required else 3)
        self.add_attribute(self.identifier(name), type_, next(iter(default), None), ATTRIBUTE_TYPES)

    def graph(self, call: Call, depth: int) -> None:
        name = self.identifier(self.arguments(call, 1)[0])
        place = self.header.location(name.offset)
        self.graphs.append(Port(name.text, Kind.ANY, depth, location=place))

    def type_variable(self, call: Call) -> None:
        name, type_ = self.arguments(call, 2)
        # Declared at once, so that a mistake here is not repeated at each use.
        self.variables[self.identifier(name).text] = ()
        if "Promote" in type_.text:
            sources = tuple(_QUOTED_WORD.findall(type_.text))
            members = {dtype for word in sources for dtype in self.variable(word, type_.offset)}
            self.variables[name.text] = _in_order(members)
            self.labels += ((f"promote.{name.text}", sources),)
        else:
            self.variables[name.text] = self.dtypes(type_)

    def end(self, call: Call, prefix: str) -> None:
        self.is_closed = True
        if (closed := prefix + call.inside.text.strip()) != self.name:
            raise self.error(call.offset, f"the chain is closed under another name, '{closed}'")
        if call is not self.chain.calls[-1]:
            raise self.error(call.offset, "the chain goes on after its end")

    def variable(self, name: str, offset: int) -> tuple[str, ...]:
        if name not in self.variables:
            hint = suggest(name, self.variables)
            raise self.error(offset, f"no DATATYPE defines the type variable '{name}'{hint}")
        return self.variables[name]

    def dtypes(self, type_: Text) -> tuple[str, ...]:
        members: set[str] = set()
        words = [match for match in _WORD.finditer(type_.text) if match[0] not in FILLERS]
        if not words:
            raise self.error(type_.offset, "the type names no dtype")
        for match in words:
            word, offset = match[0], type_.offset + match.start()
            if word in MISSPELLINGS:
                if word not in self.repaired:
                    self.warn(offset, f"GE has no '{word}'; reading it as {MISSPELLINGS[word]}")
                self.repaired.add(word)
                word = MISSPELLINGS[word]
            if word in MEMBERS:
                members.update(MEMBERS[word])
            else:
                with self.header.report.collecting():
                    raise self.error(offset, f"unknown dtype '{word}'{suggest(word, MEMBERS)}")
        return _in_order(members)

    STEPS: ClassVar = {
        "INPUT": partial(port, is_input=True, form="single"),
        "OPTIONAL_INPUT": partial(port, is_input=True, form="optional"),
        "DYNAMIC_INPUT": partial(port, is_input=True, form="variadic"),
        "OUTPUT": partial(port, is_input=False, form="single"),
        "DYNAMIC_OUTPUT": partial(port, is_input=False, form="variadic"),
        "ATTR": partial(attribute, required=False),
        "REQUIRED_ATTR": partial(attribute, required=True),
        "GRAPH": partial(graph, depth=0),
        "DYNAMIC_GRAPH": partial(graph, depth=1),
        "DATATYPE": type_variable,
        "OP_END_FACTORY_REG": partial(end, prefix=""),
        "CUST_OP_END_FACTORY_REG": partial(end, prefix="Cust"),
    }


def _in_order(dtypes: set[str]) -> tuple[str, ...]:
    return tuple([name for name in DATA_TYPES if name in dtypes])


_BUILDER_KINDS = {
    "INT": Kind.INT,
    "UINT": Kind.UNSIGNED,
    "BOOL": Kind.BOOL,
    "FLOAT": Kind.FLOAT,
    "STRING": Kind.STRING,
}
_BUILDER_TYPES = {
    f"{name}{'LIST' * depth}": (kind, depth)
    for name, kind in _BUILDER_KINDS.items()
    for depth in (0, 1)
}
_BUILDER_FORMS = ("Single", "Optional", "Variadic")


class BuilderReader(_SchemaReader):
    """`DOMI_OP_SCHEMA(Name).Input("x").Attr("axis", AttributeType::INT, ...);`"""

    def read(self) -> Definition:
        head = self.chain.head
        name = head.inside.stripped()
        self.name = (self.quoted if head.name == "OpSchema" else self.identifier)(name).text
        self.declared: set[str] = set()
        self.run(self.chain.calls)
        if self.chain.end.text not in (";", ")"):
            self.report_bad_end("expected '.' and a step, or ';' to end the chain")
        return self.definition()

    def port(self, call: Call, is_input: bool) -> None:
        name, *option = call.arguments(2)
        form = option[0].text.rpartition("::")[2] if option else "Single"
        if form not in _BUILDER_FORMS:
            message = f"expected Single, Optional or Variadic{suggest(form, _BUILDER_FORMS)}"
            raise self.error(option[0].offset, message)
        self.add_port(self.quoted(name), is_input, form.lower())

    def attribute(self, call: Call, required: bool) -> None:
        quoted, type_, *default = self.arguments(call, 2 if required else 3)
        name = self.quoted(quoted)
        if name.text in self.declared:
            self.warn(name.offset, f"'{name.text}' is repeated; as in GE, the first one counts")
            return
        self.declared.add(name.text)
        self.add_attribute(name, type_, next(iter(default), None), _BUILDER_TYPES)

    def quoted(self, text: Text) -> Text:
        if not (match := _QUOTED_WORD.fullmatch(text.text)):
            raise self.error(text.offset, "expected a name in quotes")
        return Text(match[1], text.offset)

    STEPS: ClassVar = {
        "Input": partial(port, is_input=True),
        "Output": partial(port, is_input=False),
        "Attr": partial(attribute, required=False),
        "AttrRequired": partial(attribute, required=True),
    }
