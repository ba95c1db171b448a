"""What makes a folder a package that can be shipped, and that refuses a host it does not fit."""

import sys
import sysconfig

from opdialect.backends.cpp.syntax import NOTICE
from opdialect.model.version import BUILD_AGAIN, VERSION, stamp
from opdialect.native.host import Host

PROJECT = "pyproject.toml"


def package_doc(host: str) -> str:
    return f"Operators for {host}. {NOTICE}"


def package_stamp(host: Host | None) -> list[str]:
    """The first statements of `__init__.py`. Without a host, nothing has been compiled yet."""
    lines = [*stamp(f"this package was built by another version of opdialect; {BUILD_AGAIN}")]
    if host:
        built_for = ", ".join(map(repr, (host.module, host.version, sys.implementation.cache_tag)))
        lines += [
            "import opdialect.runtime.packages",
            f"opdialect.runtime.packages.check_host(__name__, {built_for})",
        ]
    return lines


def write_project(name: str, host: Host) -> dict[str, str]:
    major, minor = sys.version_info[:2]
    # A project's name is ASCII, and neither starts nor ends with an underscore.
    project = name.encode("ascii", "ignore").decode().strip("_") or "operators"
    text = f"""\
# {NOTICE}
# To keep changes to this file, such as a version, delete these two lines.

[build-system]
requires = ["setuptools>=70.1"]
build-backend = "setuptools.build_meta"

[project]
name = "{project}"
version = "0.1.0"
requires-python = "=={major}.{minor}.*"
dependencies = ["opdialect=={VERSION}", "{host.module}=={host.version.partition("+")[0]}"]

[tool.setuptools]
packages = ["{name}"]
package-dir = {{ "{name}" = "." }}
package-data = {{ "*" = ["*.so", "*.mlir", "py.typed"] }}

[tool.distutils.bdist_wheel]
python-tag = "cp{major}{minor}"
plat-name = "{sysconfig.get_platform()}"
"""
    return {PROJECT: text, "py.typed": f"# {NOTICE}\n"}
