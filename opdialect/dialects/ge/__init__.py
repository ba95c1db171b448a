"""GraphEngine graphs, and the adapters that map operators onto them."""

from xdsl.ir import Dialect

from opdialect.dialects.ge.adapter import AdapterAttr, AdapterOp
from opdialect.dialects.ge.node import NodeAttr, NodeOp

GE = Dialect("ge", [AdapterOp, NodeOp], [AdapterAttr, NodeAttr])
