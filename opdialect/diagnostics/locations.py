"""Source locations on operations."""

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr
from xdsl.ir import Operation

from opdialect.core.location import Location


def location_attribute(location: Location) -> FileLineColLoc:
    file, line, column = location
    return FileLineColLoc(StringAttr(file), IntAttr(line), IntAttr(column))


def location_of(op: Operation | None) -> Location | None:
    """Where the user wrote `op`, or else the nearest operation around it."""
    while op is not None:
        if isinstance(place := op.location, FileLineColLoc):
            return Location(place.filename.data, place.line.data, place.column.data)
        op = op.parent_op()
    return None
