"""Reading a user's text, so that every way it can fail is a located message."""

from codecs import BOM_UTF8

from opdialect.diagnostics.report import error_at
from opdialect.model.location import Location

_BYTECODE = b"ML\xefR"


def read_text(path: str, descriptor: int | None = None) -> str:
    """The file as UTF-8, without a byte order mark and with plain newlines.

    Given a `descriptor`, such as standard input's, `path` is only the name to report.
    """
    try:
        opened = path if descriptor is None else descriptor
        # Text mode takes longer to set up than a small file takes to read.
        with open(opened, "rb", buffering=0, closefd=descriptor is None) as file:
            text = file.read().removeprefix(BOM_UTF8).decode()
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    except OSError as error:
        raise error_at(None, f"cannot read '{path}': {error.strerror}") from None
    except UnicodeDecodeError as error:
        if error.object.startswith(_BYTECODE):
            message = "this is MLIR bytecode, which is not supported; mlir-opt prints it as text"
            raise error_at(Location(path, 1, 1), message) from None
        *above, before = error.object[: error.start].split(b"\n")
        place = Location(path, len(above) + 1, len(before) + 1)
        byte = error.object[error.start]
        raise error_at(place, f"byte 0x{byte:02X} is not UTF-8; save the file as UTF-8") from None
