"""Finds and opens MXNet's shared library. The `mxnet` package itself is never imported."""

import atexit
import ctypes
import os
import struct
from collections.abc import Iterable
from importlib.util import find_spec
from os import PathLike
from threading import RLock
from typing import Any

from opdialect.model.errors import OperatorError

PATH_VARIABLE = "MXNET_LIBRARY_PATH"
_FILE_NAME = "libmxnet.so"
_NEEDED = ("MXListAllOpNames", "MXSymbolGetAtomicSymbolInfo", "MXImperativeInvoke")
_ELF_MAGIC = b"\x7fELF\2\1"
"""Of a 64-bit, little-endian file."""
_ELF_HEADER = struct.Struct("<6s34xQ10xHH")

_lock = RLock()
_opened: dict[str, "SharedLibrary"] = {}
_running: "SharedLibrary | None" = None


class MXNetError(OperatorError):
    """MXNet refused a call, or one of its kernels failed."""


class LibraryError(OSError):
    """There is no MXNet library where one was looked for."""


class SharedLibrary:
    """MXNet's C functions. Those that take pointers must be given ctypes objects or bytes."""

    def __init__(self, path: str) -> None:
        self.path = path
        if _is_cut_short(path):
            raise OSError("the file is cut short")
        self.c = ctypes.CDLL(path)
        if missing := [name for name in _NEEDED if not hasattr(self.c, name)]:
            raise OSError(f"it has no function {missing[0]}")
        self.c.MXGetLastError.restype = ctypes.c_char_p
        self.c.MXNDArrayFree.argtypes = [ctypes.c_void_p]
        # The older operators, such as SliceChannel, are registered when the names are first listed.
        self.call(
            "MXListAllOpNames", ctypes.byref(ctypes.c_uint()), ctypes.byref(ctypes.c_void_p())
        )
        # Otherwise its engine's threads may still be at work while the process unloads it.
        atexit.register(self.c.MXNotifyShutdown)

    def call(self, function: str, *arguments: Any) -> None:
        if getattr(self.c, function)(*arguments):
            raise self.last_error()

    def last_error(self) -> MXNetError:
        """Without the C++ stack, which MXNet puts before or after the message."""
        text = self.c.MXGetLastError().decode(errors="replace")
        return MXNetError(text.rpartition("MXNetError: ")[2].partition("Stack trace:")[0].strip())

    def operator(self, name: str) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        if self.c.NNGetOpHandle(name.encode(), ctypes.byref(handle)):
            raise MXNetError(f"'{self.path}' has no operator '{name}'")
        return handle


def _is_cut_short(path: str) -> bool:
    """The loader would crash on such a file. An ELF file ends with its table of sections."""
    with open(path, "rb") as file:
        header = file.read(_ELF_HEADER.size).ljust(_ELF_HEADER.size)
    magic, table, entry_size, entries = _ELF_HEADER.unpack(header)
    return magic == _ELF_MAGIC and table + entry_size * entries > os.path.getsize(path)


def c_strings(texts: Iterable[str]) -> ctypes.Array[ctypes.c_char_p]:
    encoded = [text.encode() for text in texts]
    return (ctypes.c_char_p * len(encoded))(*encoded)


def open_library(path: str | PathLike[str]) -> SharedLibrary:
    real = os.path.realpath(path)
    with _lock:
        if real not in _opened:
            try:
                _opened[real] = SharedLibrary(real)
            except OSError as error:
                reason = (error.strerror or str(error)).removeprefix(f"{real}: ")
                raise LibraryError(f"'{os.fspath(path)}' is no MXNet library: {reason}") from None
        return _opened[real]


def load(path: str | PathLike[str]) -> None:
    """Chooses the library that runs operators. Arrays belong to it, so a process has only one."""
    global _running
    with _lock:
        if _running is not None and _running.path != os.path.realpath(path):
            raise LibraryError(f"this process already runs on '{_running.path}'")
        _running = open_library(path)


def running() -> SharedLibrary:
    """The one given to `load`, or else the last one imported from, or else the one found."""
    global _running
    with _lock:
        _running = _running or next(reversed(_opened.values()), None) or open_library(_find())
        return _running


def _find() -> str:
    if path := os.environ.get(PATH_VARIABLE):
        return path
    package = find_spec("mxnet")
    installed = (package and package.submodule_search_locations) or ()
    for folder in filter(None, (*installed, *os.environ.get("LD_LIBRARY_PATH", "").split(":"))):
        if os.path.exists(path := os.path.join(folder, _FILE_NAME)):
            return path
    raise LibraryError(
        f"cannot find {_FILE_NAME}: run `pip install --no-deps mxnet`, set {PATH_VARIABLE}, "
        "or call opdialect.runtime.mxnet.load(path)"
    )
