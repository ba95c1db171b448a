"""Kernels that crash or hang, and what the number of workers must not change."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import opdialect
from opdialect import Checker, FloatTensor, Tensor


def same(x: FloatTensor) -> Tensor:
    return x


def library_of(**kernels):
    my = opdialect.Dialect("my")
    for name, kernel in kernels.items():
        my.operator(same, name=name, differentiable=False).kernel(kernel)
    return my


def on_matrices(action):
    def kernel(x):
        if x.ndim == 2:
            action()
        return x.copy()

    return kernel


def test_a_crash_is_a_finding_with_its_call_and_the_others_are_checked():
    my = library_of(
        reads_null=on_matrices(lambda: ctypes.string_at(0)),
        fine=lambda x: x.copy(),
        exits=on_matrices(lambda: os._exit(0)),
    )
    reads_null, fine, exits = Checker(my, calls=30, jobs=2)
    assert fine.valid == 30 and not fine.findings
    assert "a call crashes the process: Segmentation fault" in str(*reads_null.errors)
    (finding,) = exits.errors
    assert (finding.kind, finding.message) == ("crash", "a call ends the process with status 0")
    my["exits"].kernel(np.copy)
    assert eval(finding.call, {"np": np, "my": my}).ndim == 2


def test_a_hang_is_a_finding_even_where_python_gets_no_turn():
    my = library_of(spins=on_matrices(lambda: sum(range(10**15))))
    (outcome,) = Checker(my, calls=30, timeout=1)
    (finding,) = outcome.errors
    assert finding.kind == "hang" and finding.call.startswith("my.stubs().spins(np.")


def test_a_crash_is_seen_though_the_kernel_has_forked():
    def kernel(x):
        if not os.fork():
            time.sleep(100)
        os._exit(3)

    (outcome,) = Checker(library_of(forks=kernel), calls=10)
    assert "ends the process with status 3" in str(*outcome.errors)


def test_what_was_found_before_a_crash_is_kept():
    def kernel(x):
        if x.size > 5:
            os.abort()
        return x

    (outcome,) = Checker(library_of(aborts=kernel), calls=30)
    assert [finding.kind for finding in outcome.errors] == ["alias", "crash"]


def test_outcomes_do_not_depend_on_the_workers():
    my = library_of(
        first=lambda x: np.sqrt(x * x), second=np.ravel, third=lambda x: np.log(np.exp(x))
    )
    here, one, three = ([*Checker(my, calls=20, seed=5, jobs=jobs)] for jobs in (0, 1, 3))
    assert here == one == three
    assert all(outcome.errors for outcome in here)


SLEEPER = """
import os, pathlib, subprocess, time
import opdialect

my = opdialect.Dialect("my")

@my.operator
def sleeper(x: opdialect.Tensor) -> opdialect.Tensor:
    return x

@sleeper.kernel
def _(x):
    child = subprocess.Popen(["sleep", "100"])
    print("started", flush=True)
    time.sleep(100)
"""


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_process_outlives_the_command(stop, status, tmp_path):
    (source := tmp_path / "sleeper.py").write_text(SLEEPER)
    command = [Path(sys.executable).with_name("opdialect"), "check", source]
    pipe = subprocess.PIPE
    # Tests that a shell runs in the background inherit an ignored SIGINT.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, preexec_fn=heed) as process:
        assert process.stdout.readline() == "started\n"
        process.send_signal(stop)
        # The pipes close only when the worker and its child are gone too.
        assert process.communicate(timeout=15) == ("", "")
        assert process.returncode == status
