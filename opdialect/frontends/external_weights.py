"""Gives the resources of IR text their bytes, from the safetensors file that the text names."""

from opdialect.diagnostics import Report
from opdialect.frontends.importing.mapped_files import FilesBeside
from opdialect.model.errors import OperatorError
from opdialect.text.parser import Parser
from opdialect.text.safetensors import Layout, TensorFile


def map_weights(parser: Parser, path: str, report: Report) -> None:
    assert parser.weights_file is not None
    name, offset = parser.weights_file
    try:
        file = TensorFile(FilesBeside(path)[name])
        for key, types in parser.resources_without_bytes():
            stored, blob = file.tensor(str(key))
            used = [Layout.of(type, len(blob.data)) for type in types]
            if stored not in used:
                raise OperatorError(f"it has '{key}' as {stored}, and the program needs {used[0]}")
            key.blob = blob
    except OperatorError as error:
        report.error(parser.source.locate(offset), f"cannot use the weights in '{name}': {error}")
