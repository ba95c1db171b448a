"""Run by the Python that has MindSpore. Each package is built once, by the command."""

import importlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mindspore
import numpy as np
import pytest
from mindspore.graph.api import _pynative_executor

SOURCES = Path(__file__).with_name("sources")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """MindSpore leaves files in the working directory when a graph does not compile."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def reference():
    return Path(os.environ["OPDIALECT_REFERENCE"], "mindspore")


@pytest.fixture(scope="session")
def cases(reference):
    return [json.loads(line) for line in (reference / "cases.jsonl").read_text().splitlines()]


@pytest.fixture(scope="session")
def packages(request, tmp_path_factory):
    """With pytest's cache it is the same folder on each run, so a second run compiles nothing."""
    cache = getattr(request.config, "cache", None)
    folder = (cache.mkdir if cache else tmp_path_factory.mktemp)("mindspore_packages")
    sys.path.insert(0, str(folder))
    yield folder
    sys.path.remove(str(folder))


@pytest.fixture(scope="session")
def command():
    def run(*arguments, status=0, **options):
        words = [Path(sys.executable).with_name("opdialect"), "build", *arguments]
        done = subprocess.run(words, capture_output=True, text=True, timeout=900, **options)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done.stderr

    return run


@pytest.fixture(scope="session")
def build(command, packages):
    def run(name, *arguments, **options):
        messages = command(*arguments, "--backend", "mindspore", "-o", packages / name, **options)
        importlib.invalidate_caches()
        package = importlib.import_module(name)
        package.build_messages = messages
        return package

    return run


@pytest.fixture(scope="session")
def custom(build):
    kernels = SOURCES / "custom.cc"
    return build("custom", SOURCES / "custom.py", "--kernels", kernels, "--tensor-methods")


@pytest.fixture(scope="session")
def stubs(build, reference):
    """Every operator of MindSpore 2.5 that the wheel still has."""
    return build("stubs_2_5", reference / "ops-2.5.0")


@pytest.fixture(scope="session")
def tensor():
    def make(data, dtype="float32"):
        return mindspore.Tensor(np.asarray(data, dtype))

    return make


@pytest.fixture(scope="session")
def sync():
    return _pynative_executor.sync


@pytest.fixture(scope="session")
def drain(sync):
    """MindSpore raises the error of a queued call once more, at the next wait."""

    def run():
        try:
            sync()
        except ValueError:
            sync()

    return run


@pytest.fixture(params=["eager", "jit"])
def mode(request):
    return mindspore.jit if request.param == "jit" else lambda function: function


@pytest.fixture(scope="session")
def changed(build):
    return build("changed", SOURCES / "changed")


@pytest.fixture(scope="session")
def traceable():
    """Calls on a fresh stack. MindSpore's tracer fails on the sourceless frames of `python -m`."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()
