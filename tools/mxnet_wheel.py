"""Where the tests and benchmarks find MXNet: in the environment of the interpreter MXNET_PYTHON."""

import os
import subprocess
from pathlib import Path

_LOCATE = "import importlib.util; print(importlib.util.find_spec('mxnet').origin)"


def library_path() -> Path:
    """The package is only located, since importing it takes long."""
    origin = subprocess.check_output([os.environ["MXNET_PYTHON"], "-c", _LOCATE], text=True)
    return Path(origin.strip()).with_name("libmxnet.so")
