"""What stock `xdsl-opt` discovers through the `xdsl.universe` entry point."""

from xdsl.universe import Universe

from opdialect.registry import DIALECTS, PASSES

UNIVERSE = Universe(all_dialects=DIALECTS, all_passes=PASSES)
