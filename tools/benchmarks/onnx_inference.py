"""`python -m tools.benchmarks.onnx_inference TOOL MODEL` reads a model and infers its shapes twice.

It prints the processor time of each. Imports come before the clock starts, but the first time
includes whatever the tool loads or compiles on use.
"""

import sys
import time
from collections.abc import Callable


def _ours() -> Callable[[str], object]:
    import onnx  # noqa: F401

    from opdialect import new_context, read, run_passes

    def infer(path: str) -> object:
        module = read(path, context=(context := new_context()))
        run_passes(module, "infer-shapes", context)
        return module

    return infer


def _onnxruntime() -> Callable[[str], object]:
    import onnx
    from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

    def infer(path: str) -> object:
        # Its public function raises if any shape stays open, as one does in Piper.
        engine = SymbolicShapeInference(2**31 - 1, True, False, 0)
        engine._preprocess(onnx.load(path))
        while engine.run_:
            engine._infer_impl()
        return engine

    return infer


def _onnx_shape_inference() -> Callable[[str], object]:
    import onnx_ir
    from onnx_shape_inference import infer_symbolic_shapes

    return lambda path: infer_symbolic_shapes(onnx_ir.load(path), warn_on_missing=False)


TOOLS = {"ours": _ours, "onnxruntime": _onnxruntime, "onnx-shape-inference": _onnx_shape_inference}

if __name__ == "__main__":
    tool, path = sys.argv[1:]
    infer, kept = TOOLS[tool](), []
    for _ in range(2):
        start = time.process_time()
        kept.append(infer(path))
        print(time.process_time() - start)
