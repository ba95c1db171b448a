"""Asks a loaded library about its operators."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from ctypes import POINTER, byref, c_char_p, c_uint, c_void_p
from typing import NamedTuple

from opdialect.runtime.mxnet.library import SharedLibrary, c_strings

_Strings = POINTER(c_char_p)
_NODE = "node"
_ALL_INPUTS, _MUTATED_INPUTS = 0, 2


class Parameter(NamedTuple):
    name: str
    type: str
    doc: str


class Registration(NamedTuple):
    """What the registry holds under one name."""

    canonical: str
    doc: str
    parameters: tuple[Parameter, ...]
    counter: str
    """The parameter that is told the number of inputs, or an empty string."""


class ProbedNode(NamedTuple):
    """What an operator makes of one set of parameters."""

    inputs: tuple[str, ...]
    mutated: tuple[str, ...]
    outputs: int


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


class Registry:
    def __init__(self, library: SharedLibrary) -> None:
        self._library = library

    def names(self) -> list[str]:
        return sorted(self._strings("MXListAllOpNames"))

    def entry(self, name: str) -> Registration:
        canonical, doc, count, returned = (c_char_p() for _ in range(4))
        length, columns = c_uint(), [_Strings() for _ in Parameter._fields]
        answers = map(byref, (canonical, doc, length, *columns, count, returned))
        self._library.call("MXSymbolGetAtomicSymbolInfo", self._library.operator(name), *answers)
        rows = zip(*(map(_text, column[: length.value]) for column in columns), strict=True)
        parameters = tuple(map(Parameter._make, rows))
        return Registration(
            _text(canonical.value), _text(doc.value), parameters, _text(count.value)
        )

    def node(
        self, name: str, inputs: Sequence[str], parameters: Mapping[str, str]
    ) -> ProbedNode | None:
        """Builds a graph of one node, which runs no kernel. None if MXNet refuses it.

        Most operators make a variable for each input that they need. The others get `inputs`.
        """
        c, operator = self._library.c, self._library.operator(name)
        listed = len(parameters), c_strings(parameters), c_strings(parameters.values())
        for given in ((), inputs):
            with ExitStack() as owned:
                symbol, outputs = c_void_p(), c_uint()
                if c.MXSymbolCreateAtomicSymbol(operator, *listed, byref(symbol)):
                    return None
                owned.callback(c.MXSymbolFree, symbol)
                self._library.call("MXSymbolGetNumOutputs", symbol, byref(outputs))
                if not outputs.value:
                    return ProbedNode((), (), 0)  # Composing it would crash.
                variables = (c_void_p * len(given))(*(self._variable(v, owned) for v in given))
                if not c.NNSymbolCompose(symbol, _NODE.encode(), len(given), None, variables):
                    needed = self._inputs(symbol, _ALL_INPUTS)
                    return ProbedNode(needed, self._inputs(symbol, _MUTATED_INPUTS), outputs.value)
        return None

    def _variable(self, name: str, owned: ExitStack) -> c_void_p:
        variable = c_void_p()
        self._library.call("MXSymbolCreateVariable", name.encode(), byref(variable))
        owned.callback(self._library.c.MXSymbolFree, variable)
        return variable

    def _inputs(self, symbol: c_void_p, which: int) -> tuple[str, ...]:
        variables = self._strings("NNSymbolListInputNames", symbol, which)
        return tuple(variable.removeprefix(f"{_NODE}_") for variable in variables)

    def _strings(self, function: str, *arguments: object) -> list[str]:
        length, strings = c_uint(), _Strings()
        self._library.call(function, *arguments, byref(length), byref(strings))
        return [*map(_text, strings[: length.value])]
