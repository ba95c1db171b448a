"""Runs damaged files through all stages. For a longer search than CI's, set `FUZZ_ROUNDS`."""

import os
import shutil
from random import Random

from tests.fuzzing.caps import capped
from tests.fuzzing.stages import is_accepted


def fuzz(damage, samples, folder, rounds):
    """`damage` takes a `Random`, one of `samples` and an empty folder, and gives a file to read.

    The files of a case that fails stay in a folder that is named after its seed.
    Returns whether any file went through all stages.
    """
    verdicts = set()
    for seed in range(int(os.environ.get("FUZZ_ROUNDS", rounds))):
        draw = Random(seed)
        (own := folder / f"seed{seed}").mkdir()
        path = damage(draw, draw.choice(samples), own)
        try:
            with capped():
                verdicts.add(is_accepted(path))
        except BaseException as error:
            error.add_note(f"while fuzzing with {path}")
            raise
        shutil.rmtree(own)
    assert False in verdicts, "no damage was noticed"
    return True in verdicts
