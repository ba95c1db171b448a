"""Our dialects, passes, frontends and targets by name. Each is imported when first asked for."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any


def _lazy(path: str) -> Callable[[], Any]:
    return lambda: resolve_name(f"opdialect.{path}")


DIALECTS = {
    "opdef": _lazy("dialects.opdef:OpDef"),
    "shapecalc": _lazy("dialects.shapecalc:ShapeCalc"),
    "pyboost": _lazy("dialects.pyboost:PyBoost"),
    "ge": _lazy("dialects.ge:GE"),
}

REPLACED_DIALECTS = {"linalg": _lazy("dialects.linalg:Linalg")}
"""These extend xDSL's own, so `xdsl-opt` does not get them."""

PASSES = {
    "lower-pyboost": _lazy("transforms.lower_pyboost:LowerPyBoostPass"),
    "prune-stubs": _lazy("transforms.prune_stubs:PruneStubsPass"),
    "memoize-stubs": _lazy("transforms.memoize_stubs:MemoizeStubsPass"),
    "specialize-stubs": _lazy("transforms.specialize_stubs:SpecializeStubsPass"),
    "select-kernels": _lazy("transforms.select_kernels:SelectKernelsPass"),
    "infer-shapes": _lazy("transforms.infer_shapes:InferShapesPass"),
    "lower-shape-calc": _lazy("transforms.lower_shape_calc:LowerShapeCalcPass"),
    "decompose": _lazy("transforms.decompose:DecomposePass"),
    "fuse": _lazy("transforms.fuse:FusePass"),
    "lower-ge": _lazy("transforms.lower_ge:LowerGEPass"),
    "lower-linalg": _lazy("transforms.lower_linalg:LowerLinalgPass"),
    "inline": _lazy("transforms.inlining:InlinePass"),
    "functionalize": _lazy("transforms.functionalize:FunctionalizePass"),
    "differentiate": _lazy("transforms.differentiate:DifferentiatePass"),
}

REPLACED_PASSES = {
    "canonicalize": _lazy("transforms.canonicalize:CanonicalizePass"),
    "cse": _lazy("transforms.cse:CSEPass"),
}
"""These have the names of xDSL's own, so `xdsl-opt` does not get them."""

FRONTENDS = {
    "mlir": "opdialect.frontends.mlir",
    "python": "opdialect.frontends.python.source",
    "mindspore": "opdialect.frontends.mindspore",
    "ge": "opdialect.frontends.ge",
    "mxnet": "opdialect.frontends.mxnet",
    "onnx": "opdialect.frontends.onnx",
    "torch": "opdialect.frontends.torch",
}

TARGETS = {
    "mlir": "opdialect.backends.mlir",
    "irdl": "opdialect.backends.irdl",
    "json": "opdialect.backends.manifest",
    "python": "opdialect.backends.python",
    "mindspore": "opdialect.backends.mindspore",
    "air": "opdialect.backends.air",
    "onnx": "opdialect.backends.onnx",
    "scala": "opdialect.backends.scala",
    "dot": "opdialect.backends.dot",
    "markdown": "opdialect.backends.markdown",
}
