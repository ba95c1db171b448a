"""What stock `xdsl-opt` discovers through the `xdsl.universe` entry point."""

from xdsl.universe import Universe

from opdialect.api.registry import DIALECTS, PASSES
from opdialect.model.built_in import BUILT_INS, built_in_library

_LIBRARIES = {name: lambda name=name: built_in_library(name).dialect for name in BUILT_INS}

UNIVERSE = Universe(all_dialects=DIALECTS | _LIBRARIES, all_passes=PASSES)
