"""Packages for NumPy and for PyTorch, each built once. They need g++."""

import importlib
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

SOURCES = {
    "custom": Path(__file__).parents[1] / "mindspore/sources/custom",
    "kit": Path(__file__).with_name("sources") / "kit",
}


@pytest.fixture(scope="session")
def packages(request, tmp_path_factory):
    """With pytest's cache it is the same folder on each run, so a second run compiles nothing."""
    cache = getattr(request.config, "cache", None)
    folder = (cache.mkdir if cache else tmp_path_factory.mktemp)("native_packages")
    sys.path.insert(0, str(folder))
    yield folder
    sys.path.remove(str(folder))


@pytest.fixture(scope="session")
def command():
    def run(*arguments, status=0, **options):
        words = [Path(sys.executable).with_name("opdialect"), *arguments]
        done = subprocess.run(words, capture_output=True, text=True, timeout=900, **options)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done.stderr + done.stdout

    return run


@pytest.fixture(scope="session")
def built(command, packages):
    @cache
    def build(source, backend):
        name, stem = f"{source}_{backend}", SOURCES[source]
        options = ["--kernels", f"{stem}.cc", "--backend", backend, "-o", packages / name]
        command("build", f"{stem}.py", *options)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    return build
