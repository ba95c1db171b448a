"""What only the host for NumPy does."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opdialect
from opdialect import OperatorError, TensorSpec
from opdialect.backends.cpp.bindings import package_of
from opdialect.backends.cpp.package import write_sources
from opdialect.native import toolchain
from opdialect.native.numpy.installation import NumPy

SOURCES = Path(__file__).with_name("sources")
X = np.arange(6, dtype="float32").reshape(2, 3) - 2


@pytest.fixture(scope="module")
def custom(built):
    return built("custom", "numpy")


@pytest.fixture(scope="module")
def kit(built):
    return built("kit", "numpy")


def test_grad_follows_rules_writes_and_bodies(custom, kit):
    def loss(x, y):
        first, second = custom.affine(custom.axpy(x, y, 3.0))
        return (custom.scale_(first, 2.0) + custom.stack(custom.rows(second))).sum()

    dx, dy = opdialect.grad(loss, (0, 1))(X, np.ones(1, "float32"))
    assert dx.tolist() == (4 + 2 * (X + 3)).tolist() and dy.tolist() == [3 * dx.sum()]
    (slopes,) = opdialect.grad(lambda x: kit.twice_leaky(x).sum())(X)
    assert slopes.tolist() == [[1 / 16] * 3, [1] * 3]
    with pytest.raises(OperatorError, match=r"'my\.ungraded' has no gradient rule"):
        opdialect.grad(lambda x: custom.ungraded(x).sum())(X)


def test_a_traced_program_runs_the_compiled_kernels(custom):
    def function(x):
        return custom.axpy(x, x, alpha=2.0) * custom.row_norm(x).sum()

    module = opdialect.trace(function, TensorSpec(("n", 3), "float32"), name="f")
    assert "my.axpy" in str(module.function)
    assert opdialect.Program(module)["f"](X).tolist() == function(X).tolist()
    constant = opdialect.trace(lambda x: x + custom.axpy(X, X), X)
    assert "my.axpy" in str(constant.function)


def test_arrays_that_are_laid_out_oddly(custom, kit):
    unaligned = np.frombuffer(b"\0" + X.tobytes(), "float32", offset=1).reshape(X.shape)
    records = np.zeros(X.shape, [("value", "float32"), ("flag", "uint8")])
    records["value"] = X
    subclass = X.view(type("Mine", (np.ndarray,), {}))
    for odd in (unaligned, records["value"], X.astype(">f4"), subclass):
        assert kit.layout(odd)[0].tolist() == X.tolist()
        assert custom.axpy(odd, odd).tolist() == (2 * X).tolist()
    assert kit.layout(X[::-1, ::-1])[1].tolist()[:2] == [-3, -1]
    assert kit.layout(np.broadcast_to(X[0], (4, 3)))[1].tolist()[:2] == [0, 1]
    assert custom.take(X, np.array([5], np.longlong)).tolist() == [3]
    assert custom.scale_(written := subclass.copy(), 2.0) is written and written[1, 2] == 6
    with pytest.raises(OperatorError, match="'x' is written in place, but the array is read-only"):
        custom.scale_(unaligned, 2.0)
    with pytest.raises(OperatorError, match="'x' has the unsupported dtype object"):
        custom.top_k(X.astype(object))


def test_a_package_runs_without_xdsl(custom, packages):
    script = (
        "import sys, numpy, custom_numpy\n"
        "assert custom_numpy.axpy(numpy.ones(1), 2).tolist() == [3]\n"
        "assert not {'xdsl', 'ml_dtypes'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", script], cwd=packages, check=True)


def test_python_exits_while_a_daemon_thread_is_in_a_kernel(custom, packages):
    script = (
        "import threading, time, numpy, custom_numpy\n"
        "def work(x):\n"
        "    while True: custom_numpy.axpy(x, x)\n"
        "threading.Thread(target=work, args=[numpy.ones(100_000)], daemon=True).start()\n"
        "time.sleep(0.1)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=packages, check=True)


def test_steps_run_in_the_order_of_the_ir(packages, monkeypatch):
    context = opdialect.new_context()
    module = opdialect.read(SOURCES / "ordered.mlir", context=context)
    opdialect.run_passes(module, "select-kernels", context)
    files = write_sources(package_of(context, module, "NumPy"))
    files["__init__.py"] = "from . import _stubs"
    with toolchain.Toolchain(NumPy()).workspace(packages / "ordered") as workspace:
        opdialect.write_output(files, workspace.package)
        workspace.compile_kernels([SOURCES / "ordered.cc"])
        workspace.link(files)
    monkeypatch.syspath_prepend(workspace.package.parent)
    kernel = importlib.import_module("ordered._stubs").kernel
    result = kernel("ordered", (X, X.astype("float64"), 2))
    assert result.dtype == "float64" and (result == 2).all()
    with pytest.raises(OperatorError, match="'x' must have dtype float32, got int32"):
        kernel("ordered", (X.astype("int32"), X, 9))
    with pytest.raises(OperatorError, match="'count' must be at most 3, got 9"):
        kernel("ordered", (X, X.astype("uint64"), 9))


def test_the_core_and_its_generators_name_no_host():
    core = Path(toolchain.__file__).parent
    files = [*core.glob("*.py"), *core.glob("src/*"), *core.glob("include/*/*")]
    files += (core.parent / "backends/cpp").glob("*.py")
    assert len(files) > 20
    for host in ("mindspore", "torch", "numpy"):
        assert [file.name for file in files if host in file.read_text().lower()] == []
