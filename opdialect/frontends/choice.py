"""Which frontend reads a source when the user names none."""

import os

from opdialect.diagnostics import error_at
from opdialect.frontends import Source

_IN_FOLDERS = {".yaml": "mindspore", ".yml": "mindspore", ".h": "ge", ".hpp": "ge"}
_BY_EXTENSION = {
    **_IN_FOLDERS,
    ".py": "python",
    ".onnx": "onnx",
    ".pt2": "torch",
    **dict.fromkeys((".cc", ".cpp"), "ge"),
    **dict.fromkeys((".so", ".dylib", ".dll"), "mxnet"),
}


def frontend_of(source: Source) -> str:
    """By the extension of a file, or of the files in a folder. Anything else is IR text."""
    path = source.path
    if not os.path.isdir(path):
        is_versioned_library = ".so." in os.path.basename(path)
        return "mxnet" if is_versioned_library else _BY_EXTENSION.get(_extension(path), "mlir")
    extensions = {_extension(name) for _, _, names in os.walk(path) for name in names}
    match sorted({_IN_FOLDERS[extension] for extension in extensions & _IN_FOLDERS.keys()}):
        case [only]:
            return only
        case []:
            raise error_at(None, f"the folder '{path}' holds neither YAML files nor headers")
        case _:
            raise error_at(
                None, f"the folder '{path}' holds both YAML and headers; choose a frontend with -f"
            )


def is_source_in_folder(name: str) -> bool:
    """Whether a frontend that is given a folder may read the file of this name in it."""
    return _BY_EXTENSION.get(_extension(name)) in _IN_FOLDERS.values()


def _extension(path: str) -> str:
    return os.path.splitext(path)[1].lower()
