"""A second host, in tiny/, runs the core, the generated C++ and MindSpore's kernel file unchanged.

It needs g++ and no framework.
"""

import importlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import opdialect
from opdialect.backends.cpp.bindings import package_of
from opdialect.backends.cpp.package import write_sources
from opdialect.native import toolchain

HERE = Path(__file__).parent
CUSTOM = HERE.parent / "mindspore/sources/custom"
X = np.arange(6, dtype="float32").reshape(2, 3) - 2


@dataclass
class TinyHost:
    folder: Path = HERE / "tiny"
    title = "the tiny host"
    flags = ("-std=c++17",)
    framework_includes = link_flags = ()
    build_findings = "findings = {}"


@pytest.fixture(scope="module")
def stubs(tmp_path_factory):
    context = opdialect.new_context()
    module = opdialect.read(f"{CUSTOM}.py", HERE / "sources/ordered.mlir", context=context)
    opdialect.run_passes(module, "lower-pyboost,select-kernels", context)
    files = write_sources(package_of(context, module, TinyHost.title)) | {
        "__init__.py": "from . import _stubs"
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPDIALECT_CACHE", str(tmp_path_factory.mktemp("cache")))
        with toolchain.Toolchain(TinyHost()).workspace(Path("tiny_package")) as workspace:
            opdialect.write_output(files, workspace.package)
            workspace.compile_kernels([Path(f"{CUSTOM}.cc"), HERE / "sources/ordered.cc"])
            workspace.link(files)
        patch.syspath_prepend(workspace.package.parent)
        yield importlib.import_module("tiny_package._stubs")


def test_promotion_a_view_and_a_number_for_a_tensor(stubs):
    (result,) = stubs.axpy(X.T.astype("int32"), X.T.astype("float64"), 0.5)
    assert result.dtype == "float64" and result.tolist() == (1.5 * X.T).tolist()
    (result,) = stubs.axpy(X, 3, 2.0)
    assert result.dtype == "float32" and result.tolist() == (X + 6).tolist()


def test_optionals_lists_and_several_results(stubs):
    assert [each.tolist() for each in stubs.affine(X, None)] == [(2 * X).tolist(), (X * X).tolist()]
    (rows,) = stubs.rows(X)
    assert len(rows) == 2 and stubs.stack(tuple(rows))[0].tolist() == X.tolist()


def test_a_write_and_a_size_that_the_kernel_decides(stubs):
    target = X.copy()
    assert stubs.scale_(target, 3.0)[0] is target and target.tolist() == (3 * X).tolist()
    assert stubs.positives(X)[0].tolist() == [1, 2, 3]


def test_a_power_in_a_rule(stubs):
    assert stubs.powered(9.0, 1.5)[0].shape == (27,)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("axpy", (X, X[0], 1.0), r"axpy: 'y' must fit \(2, 3\), got \(3,\)"),
        ("axpy", (X.astype("float16"), 70000, 1.0), "'y' is 70000, which float16 cannot hold"),
        ("powered", (-8.0, 0.5), "-8 to the power 0.5 is no finite float"),
        ("ungraded", (X, "other"), "'mode' must be one of 'copy', 'fail', got 'other'"),
    ],
)
def test_refusals(stubs, name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(stubs, name)(*arguments)


def test_steps_run_in_the_order_of_the_ir(stubs):
    (result,) = stubs.ordered(X, X.astype("float64"), 2)
    assert result.dtype == "float64" and (result == 2).all()
    with pytest.raises(ValueError, match="'x' must have dtype float32, got int32"):
        stubs.ordered(X.astype("int32"), X, 9)
    with pytest.raises(ValueError, match="'count' must be at most 3, got 9"):
        stubs.ordered(X, X.astype("uint64"), 9)


def test_a_kind_that_narrows_int_comes_from_the_table(stubs):
    assert stubs.ordered(X, 0, 0)[0].shape == X.shape
    with pytest.raises(ValueError, match="'count' cannot be -1"):
        stubs.ordered(X, 0, -1)
    with pytest.raises(ValueError, match="'y' cannot be -1"):
        stubs.ordered(X, -1, 0)


def test_the_core_and_its_generators_name_no_host():
    core = Path(toolchain.__file__).parent
    files = [*core.glob("*.py"), *core.glob("src/*"), *core.glob("include/*/*")]
    files += (core.parent / "backends/cpp").glob("*.py")
    assert len(files) > 20
    assert [file.name for file in files if "mindspore" in file.read_text().lower()] == []
