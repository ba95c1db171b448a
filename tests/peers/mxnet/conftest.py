import importlib.util
from pathlib import Path

import pytest

import opdialect
from opdialect.api.pipeline import read_sources
from opdialect.diagnostics import Report
from opdialect.frontends import Source
from tools.mxnet_wheel import library_path


@pytest.fixture(scope="session")
def library():
    return library_path()


@pytest.fixture(scope="session")
def example():
    """The manual's example in a language."""
    page = (Path(__file__).parents[3] / "docs" / "mxnet.md").read_text(encoding="utf-8")
    return lambda language: page.partition(f"```{language}\n")[2].partition("```")[0]


@pytest.fixture(scope="session")
def emit(library):
    """Writes a target from a selection of the library's operators, which must give no warning."""

    def emit(selection, target):
        context, report = opdialect.new_context(), Report()
        module = read_sources(
            [Source(str(library), options={"operators": selection})], context, report
        )
        assert not report.diagnostics
        return opdialect.emit(module, target, context)

    return emit


@pytest.fixture(scope="session")
def written(emit, tmp_path_factory):
    path = tmp_path_factory.mktemp("python") / "nd.py"
    opdialect.write_output(emit("contrib", "python"), path)
    return path


@pytest.fixture(scope="session")
def nd(written):
    spec = importlib.util.spec_from_file_location("bindings", written)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
