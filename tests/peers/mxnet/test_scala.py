"""Compiles the Scala bindings of the public and contrib operators, and runs Checks.scala."""

import os
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import special

import opdialect

JNA = os.environ.get("JNA_JAR", "/usr/share/java/jna.jar")
AWKWARD = Path(__file__).parents[2] / "filecheck" / "backends" / "mxnet" / "bindings.mlir"
X = np.array([[3, -1, 2], [-4, 6, 5]], "float32")
W = np.arange(12).reshape(4, 3) / 4

VALUES = {
    "relu": np.maximum(X, 0),
    "sum": X.sum(1, keepdims=True),
    "dot": X @ W.T,
    "clip": X.clip(-1.5, 2.5),
    "concat": np.concatenate([X, W]),
    "add_n": 3 * X,
    "tanh": np.tanh(X),
    "softmax": special.softmax(X, 1),
    "no bias": X @ W.T,
    "bias": X @ W.T + [1, 2, 3, 4],
    "split": X[:, 2:],
    "slice": X[:, 1:3],
    "slice_axis": X[:, 1:],
    "flat sort": np.sort(X, None),
    "quadratic": 2 * X * X + 1e-3,
    "doubles": np.square([0.1, 1e100]),
    "vari": X * X / 2,
    "second weight": 0.75 * W,
}
MOMENTS = {
    "scalar normal": (10, 2),
    "tensor normal": ([-5, 5], [1, 3]),
    "default uniform": (1 / 2, 12**-0.5),
    "negative_binomial": (3, 6**0.5),
    "randint": (3, (2 / 3) ** 0.5),
}
TEXTS = {
    "outputs": "Vector(Vector(4, 5), Vector(4, 5))",
    "conv_weight": "Vector(8, 3, 3, 3)",
    "norm_moving_var": "Vector(8)",
    "dense_weight": "Vector(10, 256)",
    "offset": "Vector(10)",
    "one output": "1",
    "json": "true",
    "tensor symbol": "Vector(Vector(2, 4000))",
    "scalar symbol": "Vector(Vector(4000))",
    "dtype": "int32",
    "wrong library": "is no MXNet library",
    "enum": "IllegalArgumentException: Activation: 'act_type' must be one of",
    "shapes": "MXNetError: dot: ",
    "closed": "has been closed",
    **dict.fromkeys(("wait", "failed read", "failed input"), "scale"),
    "second wait": "no error",
    "after a failure": "true",
    "unsettled": "do not settle",
}


@pytest.fixture(scope="module")
def run(emit, example, tmp_path_factory):
    """Compiles everything, and then runs a main object."""
    folder, context = tmp_path_factory.mktemp("scala"), opdialect.new_context()
    sources = {
        "MXNet.scala": emit("contrib", "scala"),
        "Awkward.scala": opdialect.emit(opdialect.read(AWKWARD, context=context), "scala", context),
        "Demo.scala": example("scala"),
    }
    opdialect.write_output(sources, folder)

    def call(tool, *arguments, **variables):
        command = [tool, "-cp", os.pathsep.join([JNA, "."]), *arguments]
        environment = os.environ | {"JAVA_OPTS": "-Xmx1g -XX:TieredStopAtLevel=1", **variables}
        return subprocess.check_output(command, cwd=folder, env=environment, text=True).splitlines()

    checks = Path(__file__).with_name("Checks.scala")
    call("scalac", "-deprecation", "-feature", "-Xfatal-warnings", *sources, checks)
    return partial(call, "scala", "-nc")


@pytest.fixture(scope="module")
def printed(run, library):
    return dict(line.split("|", 1) for line in run("Checks", library))


def test_the_manual(run, library):
    assert run("Demo", MXNET_LIBRARY_PATH=str(library)) == ["List(1.0, 3.0)", "Vector(10, 100)"]


def array(text):
    shape, elements = (part.split(",") for part in text.split("|"))
    return np.array(elements, float).reshape([*map(int, shape)])


@pytest.mark.parametrize("name", VALUES)
def test_values(printed, name):
    assert array(printed[name]).shape == VALUES[name].shape
    np.testing.assert_allclose(array(printed[name]), VALUES[name], rtol=1e-5)


@pytest.mark.parametrize("name", MOMENTS)
def test_distributions(printed, name):
    samples = array(printed[name])
    np.testing.assert_allclose((samples.mean(-1), samples.std(-1)), MOMENTS[name], rtol=0.1)


@pytest.mark.parametrize("name", TEXTS)
def test_graphs_and_mistakes(printed, name):
    assert TEXTS[name] in printed[name]
