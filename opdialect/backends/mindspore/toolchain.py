"""Compiles a package's files. Only the runtime needs MindSpore's headers, and it is cached."""

import fcntl
import hashlib
import json
import os
import pickle
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar
from zlib import crc32

from opdialect.backends.mindspore.ninja import Ninja, Word
from opdialect.backends.mindspore.wheel import Wheel
from opdialect.diagnostics import error_at

INCLUDE = Path(__file__).with_name("include")
EXTENSION = f"_stubs{sysconfig.get_config_var('EXT_SUFFIX')}"

_Result = TypeVar("_Result")
_SOURCES = Path(__file__).with_name("src")
# The wheel is built with these two definitions. The wrong ABI fails on import; without the hash
# table's, classes have other layouts and a call crashes.
_FLAGS = (
    *("-std=c++17", "-fPIC", "-fvisibility=hidden"),
    *("-D_GLIBCXX_USE_CXX11_ABI=0", "-DENABLE_FAST_HASH_TABLE=1"),
)
_LIBRARIES = ("core", "ms_backend", "pynative", "pyboost")
_RULE_BATCHES = 8
_KERNEL_SYMBOL = re.compile(r" [TW] kernels::(\w+)\(")
_IMPORT_CHECK = """
import importlib, json, pathlib, sys
sys.path.insert(0, "package")
try:
    package = importlib.import_module(sys.argv[1])
except Exception as error:
    sys.exit(f"{type(error).__name__}: {error}")
from opdialect.runtime.mindspore import Extension
(extension,) = [each for each in vars(package).values() if isinstance(each, Extension)]
pathlib.Path("imported").write_text(json.dumps(extension.obstacles))
"""


def cache_folder() -> Path:
    if chosen := os.environ.get("OPDIALECT_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "opdialect")


def find_compiler() -> list[str]:
    program, *options = shlex.split(os.environ.get("CXX") or "g++") or ["g++"]
    if (found := shutil.which(program)) is None:
        raise error_at(None, f"there is no C++ compiler '{program}'; install g++, or set CXX")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise error_at(None, "this Python has no Python.h; install its development package")
    return [os.path.abspath(found), *options]


@contextmanager
def _locked(kind: str, *key: object) -> Iterator[Path]:
    """A folder of the cache, which no other build uses meanwhile."""
    digest = hashlib.sha256(os.fsencode(repr(key))).hexdigest()[:16]
    folder = cache_folder() / "mindspore" / f"{kind}-{digest}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


class Toolchain:
    def __init__(self, wheel: Wheel, jobs: int | None = None) -> None:
        self.wheel = wheel
        self.jobs = jobs or len(os.sched_getaffinity(0))
        self.compiler = find_compiler()
        self.flags: list[Word] = [*self.compiler, *_FLAGS, "-I", INCLUDE]

    def runtime(self) -> Path:
        """The object file of the shipped C++."""
        python = sysconfig.get_path("include")
        system = [w for path in (python, *self.wheel.include_folders) for w in ("-isystem", path)]
        with _locked("runtime", self.wheel, self.compiler, python, _SOURCES) as folder:
            if not (folder / "runtime.o").exists():
                notice = f"Compiling the runtime for MindSpore {self.wheel.version}."
                print(notice, "This takes about a minute, once.", file=sys.stderr)
            ninja = Ninja(folder)
            command = [*self.flags, "-I", _SOURCES, "-O2", "-fno-plt", "-w", *system]
            sources = sorted(_SOURCES.rglob("*.cc"))
            _compile_together(ninja, "the runtime", "runtime.o", sources, command)
            ninja.run([], self.jobs, "the runtime does not compile against this MindSpore")
        return folder / "runtime.o"

    @contextmanager
    def workspace(self, output: Path) -> Iterator["Workspace"]:
        with _locked("package", os.path.realpath(output), self.wheel) as folder:
            yield Workspace(self, folder, output.name)


class Workspace:
    """Where one package is built, so that a failed build leaves the earlier package whole."""

    def __init__(self, toolchain: Toolchain, folder: Path, name: str) -> None:
        self.package = folder / "package" / name
        self._toolchain = toolchain
        self._name = name
        self._ninja = Ninja(folder)
        self._objects: list[Word] = []

    def remembered(self, key: object, compute: Callable[[], _Result]) -> _Result:
        """What `compute` gave the last time, if neither `key` nor opdialect has changed since."""
        modules = sorted(Path(__file__).parents[2].rglob("*.py"))
        stamp = key, [(str(module), module.stat().st_mtime_ns) for module in modules]
        memory = self._ninja.folder / "remembered"
        with suppress(OSError, EOFError, pickle.UnpicklingError), memory.open("rb") as stream:
            if pickle.load(stream) == stamp:
                return pickle.load(stream)
        result = compute()
        memory.write_bytes(pickle.dumps(stamp) + pickle.dumps(result))
        return result

    def compile_kernels(self, sources: Sequence[Path]) -> set[str]:
        """Returns the C++ names of the kernels that `sources` define."""
        toolchain = self._toolchain
        options = shlex.split(os.environ.get("CXXFLAGS", ""))
        command = [*toolchain.flags, "-I", self.package, "-O3", *options]
        objects = [f"kernels{position}.o" for position in range(len(sources))]
        for source, output in zip(sources, objects, strict=True):
            self._ninja.compile(
                f"Compiling {source.name}", output, os.path.realpath(source), command
            )
        self._objects += objects
        self._ninja.run(objects, toolchain.jobs, "the kernels do not compile")
        listing = ["nm", "--defined-only", "--demangle", *objects]
        symbols = subprocess.run(listing, cwd=self._ninja.folder, capture_output=True, check=True)
        return set(_KERNEL_SYMBOL.findall(symbols.stdout.decode(errors="replace")))

    def link(self, files: Mapping[str, str]) -> Path:
        """Compiles the written `files`, and checks that the package imports."""
        toolchain, ninja = self._toolchain, self._ninja
        objects = [*self._objects, toolchain.runtime()]
        rules = sum("/" in name for name in files)
        batches: dict[str, list[Path]] = defaultdict(list)
        for name in sorted(name for name in files if name.endswith(".cc")):
            batch = crc32(name.encode()) % (_RULE_BATCHES if rules > 64 else 1)
            batches[f"rules{batch}" if "/" in name else "stubs"].append(self.package / name)
        for batch, sources in batches.items():
            # Stubs run once, on import, except for the code that unpacks a kernel's arguments.
            is_cold = batch == "stubs" and not self._objects
            command = [*toolchain.flags, "-O0" if is_cold else "-O1"]
            _compile_together(ninja, batch, f"{batch}.o", sources, command)
            objects.append(f"{batch}.o")
        extension = self.package / EXTENSION
        libraries = [f"-lmindspore_{name}" for name in _LIBRARIES]
        options = ["-L", toolchain.wheel.root / "lib", *libraries]
        options += shlex.split(os.environ.get("LDFLAGS", ""))
        link = [*toolchain.compiler, "-shared", "-s", "-o", extension, *objects, *options]
        ninja.step("Linking", extension, objects, link)
        scripts = [self.package / name for name in files if name.endswith(".py")]
        (ninja.folder / "check.py").write_text(_IMPORT_CHECK)
        check = [sys.executable, "-B", "check.py", self._name]
        ninja.step(f"Importing {self._name}", "imported", [extension, *scripts], check)
        ninja.run([], toolchain.jobs, f"the package '{self._name}' does not build")
        return extension

    def callee_obstacles(self) -> dict[str, str]:
        """After `link`: why the wheel cannot run some operators that gradient rules call."""
        return json.loads((self._ninja.folder / "imported").read_text())


def _compile_together(
    ninja: Ninja, label: str, output: str, sources: Sequence[Path], command: Sequence[Word]
) -> None:
    """One translation unit reads the headers once for all of `sources`."""
    *first, last = sources
    included = [word for source in first for word in ("-include", source)]
    ninja.compile(f"Compiling {label}", output, last, [*command, *included])
