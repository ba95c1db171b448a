"""The installed MindSpore, read from its files. Importing it would take seconds."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from opdialect.native.host import find_installed

SUPPORTED = "2.10"
_INSTALL = f"pip install 'mindspore=={SUPPORTED}.*' 'numpy<2'"

_INCLUDES = (".", "include", "include/third_party", "include/third_party/robin_hood_hashing")
_OWN_INCLUDES = (
    *("include", "core/include", "core/mindrt", "core/mindrt/include", "ops", "ops/include"),
    *("ccsrc", "ccsrc/include", "ccsrc/minddata/mindrecord/include"),
)
_LIBRARIES = ("common", "core", "ms_backend", "pynative", "pyboost")
_PYNATIVE = "include/mindspore/ccsrc/include/pynative"
_FUNCTION = re.compile(r"^(.+) PYBOOST_API (\w+)\(([^;]*)\);$", re.MULTILINE)
_PARAMETER = re.compile(r"\s*const (.+?) ?& ?\w+")
_NAMESPACES = re.compile(r"\b(?:mindspore|tensor)::")


class Declaration(NamedTuple):
    result: str
    parameters: list[str]


class Wheel:
    """The `Host`, and the operators that it has of its own."""

    folder = Path(__file__).parent
    module = "mindspore"
    # The wheel is built with these two definitions. The wrong ABI fails on import; without the hash
    # table's, classes have other layouts and a call crashes.
    flags: Sequence[str] = ("-D_GLIBCXX_USE_CXX11_ABI=0", "-DENABLE_FAST_HASH_TABLE=1")
    runtime_flags: Sequence[str] = ()
    build_findings = (
        "from opdialect.runtime.mindspore import Extension\n"
        "(findings,) = [x.obstacles for x in vars(package).values() if isinstance(x, Extension)]"
    )

    def __init__(self, root: Path, version: str) -> None:
        self.root = root
        self.version = version
        self.title = f"MindSpore {version}"
        self.framework_includes: Sequence[Path] = [
            *(root / folder for folder in _INCLUDES),
            *(root / "include/mindspore" / folder for folder in _OWN_INCLUDES),
        ]
        libraries = [f"-lmindspore_{name}" for name in _LIBRARIES]
        self.link_flags: Sequence[str] = [f"-L{root / 'lib'}", *libraries]

    def __repr__(self) -> str:
        return f"{self.title} in {self.root}"

    @classmethod
    def find(cls) -> "Wheel":
        return cls(*find_installed("MindSpore", cls.module, SUPPORTED, _INSTALL))

    @cached_property
    def functions(self) -> Mapping[str, Declaration]:
        folder = self.root / _PYNATIVE / "utils/pyboost/functions"
        headers = [folder / "auto_generate/functions.h", *sorted(folder.glob("composite/*.h"))]
        text = _NAMESPACES.sub("", "".join(header.read_text() for header in headers))
        return {
            name: Declaration(result, [_type_of(each) for each in parameters.split(",") if each])
            for result, name, parameters in _FUNCTION.findall(text)
        }

    @cached_property
    def classes(self) -> frozenset[str]:
        header = self.root / _PYNATIVE / "forward/pyboost/auto_generate/pyboost_core.h"
        return frozenset(re.findall(r"\bPyboost(\w+)Op\(", header.read_text()))


def _type_of(parameter: str) -> str:
    """What is not passed by reference stays whole, and so matches no stub."""
    found = _PARAMETER.fullmatch(parameter)
    return found[1] if found else parameter.strip()
