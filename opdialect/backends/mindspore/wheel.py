"""The installed MindSpore, read from its files. Importing it would take seconds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from opdialect.backends.mindspore import signatures
from opdialect.backends.mindspore.units import Unit
from opdialect.diagnostics import error_at
from opdialect.model.errors import counted

SUPPORTED = "2.10"
_INSTALL = f"pip install 'mindspore=={SUPPORTED}.*' 'numpy<2'"

_INCLUDES = (".", "include", "include/third_party", "include/third_party/robin_hood_hashing")
_OWN_INCLUDES = (
    *("include", "core/include", "core/mindrt", "core/mindrt/include", "ops", "ops/include"),
    *("ccsrc", "ccsrc/include", "ccsrc/minddata/mindrecord/include"),
)
_PYNATIVE = "include/mindspore/ccsrc/include/pynative"
_FUNCTION = re.compile(r"^(.+) PYBOOST_API (\w+)\(([^;]*)\);$", re.MULTILINE)
_PARAMETER = re.compile(r"\s*const (.+?) ?& ?\w+")
_NAMESPACES = re.compile(r"\b(?:mindspore|tensor)::")


class Declaration(NamedTuple):
    result: str
    parameters: list[str]


@dataclass(frozen=True)
class Wheel:
    root: Path
    version: str

    @classmethod
    def find(cls) -> "Wheel":
        spec = find_spec("mindspore")
        try:
            version = metadata.version("mindspore")
        except metadata.PackageNotFoundError:
            spec, version = None, ""
        if spec is None or spec.origin is None:
            raise error_at(None, f"MindSpore is not installed for this Python; run {_INSTALL}")
        if version.split(".")[:2] != SUPPORTED.split("."):
            message = f"MindSpore {version} is not supported, only {SUPPORTED}; run {_INSTALL}"
            raise error_at(None, message)
        return cls(Path(spec.origin).parent, version)

    @property
    def include_folders(self) -> list[Path]:
        own = (self.root / "include/mindspore" / folder for folder in _OWN_INCLUDES)
        return [*(self.root / folder for folder in _INCLUDES), *own]

    @cached_property
    def _functions(self) -> Mapping[str, Declaration]:
        folder = self.root / _PYNATIVE / "utils/pyboost/functions"
        headers = [folder / "auto_generate/functions.h", *sorted(folder.glob("composite/*.h"))]
        text = _NAMESPACES.sub("", "".join(header.read_text() for header in headers))
        return {
            name: Declaration(result, [_type_of(each) for each in parameters.split(",") if each])
            for result, name, parameters in _FUNCTION.findall(text)
        }

    @cached_property
    def _classes(self) -> frozenset[str]:
        header = self.root / _PYNATIVE / "forward/pyboost/auto_generate/pyboost_core.h"
        return frozenset(re.findall(r"\bPyboost(\w+)Op\(", header.read_text()))

    def has(self, function: str) -> bool:
        return function in self._functions

    def parameters(self, function: str) -> list[str]:
        return self._functions[function].parameters

    def mismatch(self, unit: Unit) -> str | None:
        """How the wheel's operator differs from the stub. Arguments match by position."""
        found, wheel = self._functions[unit.stub.function], f"MindSpore {self.version}"
        if unit.stub.class_name not in self._classes:
            return f"its class is not '{unit.stub.class_name}' in {wheel}"
        if len(found.parameters) != len(unit.parameters):
            count = counted(len(found.parameters), "argument")
            return f"it takes {count} in {wheel}, not {len(unit.parameters)}"
        for parameter, type in zip(unit.parameters, found.parameters, strict=True):
            if type not in (expected := signatures.wheel_types(parameter)):
                return f"'{parameter.name}' is {type} in {wheel}, not {expected[0]}"
        if found.result != (result := signatures.wheel_result(unit)):
            return f"it returns {found.result} in {wheel}, not {result}"
        return None


def _type_of(parameter: str) -> str:
    """What is not passed by reference stays whole, and so matches no stub."""
    found = _PARAMETER.fullmatch(parameter)
    return found[1] if found else parameter.strip()
