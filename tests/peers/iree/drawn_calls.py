"""Runs calls that are drawn as `opdialect check` draws them on IREE, and on their stubs.

`python -m tests.peers.iree.drawn_calls [--calls N] [--seed N] [OPERATOR ...]` prints what it finds.
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import islice

import numpy as np
from xdsl.dialects.builtin import ModuleOp

import opdialect
from opdialect import DiagnosticError, OperatorError, TensorSpec
from opdialect.checking.calls import is_filled
from opdialect.checking.contents import are_close, arrays_in, copied, map_arrays, tolerance_of
from opdialect.checking.harness import Harness, Run
from opdialect.model.nests import map_leaves

ms = opdialect.load("ms")

NAMES = [
    name for name in ms if not (ms[name].definition.takes_seed or ms[name].schema.why_no_kernel)
]
"""The operators that run, and draw no random numbers from a seed."""

SAME, OTHER, REFUSED, NOT_LOWERED = "same", "other", "refused", "not lowered"
FUNCTIONS_PER_MODULE = 40
"""Starting the compiler takes longer than compiling one call."""


def _spelled(array):
    return f"{array.dtype}{[*array.shape]}"


@dataclass
class Case:
    harness: Harness
    run: Run
    sizes: str
    """`static`; `named`, with one name for equal sizes; or `unknown`."""
    verdict: str = ""
    remark: str = ""

    @property
    def name(self):
        return self.harness.operator.name

    def __str__(self):
        call = ", ".join(map(str, map_arrays(self.run.values, _spelled)))
        return f"{self.name}, {self.sizes} sizes: {self.verdict}: {self.remark}\n    {call}"

    def traced(self, symbol):
        def call(*tensors):
            remaining = iter(tensors)
            given = map_leaves(
                lambda leaf: next(remaining) if isinstance(leaf, np.ndarray) else leaf,
                self.run.values,
            )
            return self.harness.stub(*given)

        spelled = {"static": int, "named": "n{}".format, "unknown": lambda size: None}[self.sizes]
        tensors = arrays_in(self.run.values)
        specs = [TensorSpec([*map(spelled, each.shape)], each.dtype) for each in tensors]
        return opdialect.trace(call, *specs, name=symbol)

    def judge(self, function):
        given = arrays_in(copied(self.run.values))
        try:
            found = [*arrays_in(opdialect.flatten(function(*given))), *given]
        except OperatorError as error:
            is_expected = self.run.refusal is not None
            self.verdict, self.remark = SAME if is_expected else REFUSED, str(error)
            return
        if self.run.refusal is not None:
            self.verdict, self.remark = OTHER, f"the stub refuses it: {self.run.refusal}"
            return
        expected = arrays_in((tuple(self.run.results), self.run.given))
        tolerance = tolerance_of([*expected, *given])
        self.verdict = SAME
        for ours, theirs in zip(found, expected, strict=True):
            if not are_close(theirs, ours, tolerance):
                self.verdict, self.remark = OTHER, f"{ours!r:.300} is not {theirs!r:.300}"


def drawn_cases(name, calls, seed):
    """Each call once with static sizes, and once with sizes that the run tells."""
    harness = Harness(ms[name], "ms", seed)
    valid = harness.search.sample(4 * calls + 8).valid
    real = [call for call in valid if "complex" not in repr(call)] or valid
    harness.random.shuffle(real)
    # An empty tensor shows little, so the first call has none.
    first = next(filter(is_filled, real), real[0])
    for call in islice(dict.fromkeys([first, *real]), calls):
        run = harness.accepted_run(call)
        yield Case(harness, run, "static")
        yield Case(harness, run, harness.random.choice(["named", "unknown"]))


def run_cases(cases):
    """Gives each its verdict."""
    lowerable = []
    for at, case in enumerate(cases):
        try:
            module = case.traced(f"{case.name}_{at}")
            opdialect.run_passes(module.clone(), "lower-linalg", verify_each=True)
            lowerable.append((case, module.function))
        except (DiagnosticError, OperatorError) as error:
            is_expected = case.run.refusal is not None
            reasons = [each.message for each in getattr(error, "diagnostics", ())[:2]] or error
            case.verdict, case.remark = SAME if is_expected else NOT_LOWERED, str(reasons)
    for start in range(0, len(lowerable), FUNCTIONS_PER_MODULE):
        _run_together(lowerable[start : start + FUNCTIONS_PER_MODULE])
    return cases


def _run_together(batch):
    try:
        module = ModuleOp([function.clone() for _, function in batch])
        program = opdialect.Program(module, engine="iree")
    except DiagnosticError as error:
        blamed = [each for each in batch if f"'@{each[1].sym_name.data}'" in str(error)]
        if blamed or len(batch) == 1:
            for case, _ in blamed or batch:
                case.verdict, case.remark = REFUSED, str(error)
            _run_together([each for each in batch if not each[0].verdict])
        else:
            _run_together(batch[: len(batch) // 2])
            _run_together(batch[len(batch) // 2 :])
        return
    for case, function in batch:
        case.judge(program[function.sym_name.data])


def agreeing_operators(cases):
    """Those that gave their stub's results with both kinds of size, and never anything else."""
    kinds = defaultdict(set)
    for case in cases:
        if case.verdict == SAME and case.run.refusal is None:
            kinds[case.name].add(case.sizes == "static")
    wrong = {case.name for case in cases if case.verdict in (OTHER, REFUSED)}
    return {name for name, seen in kinds.items() if len(seen) == 2} - wrong


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("operators", nargs="*", default=NAMES)
    parser.add_argument("--calls", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    np.seterr(all="ignore")
    cases = []
    for start in range(0, len(options.operators), 20):
        names = options.operators[start : start + 20]
        drawn = [case for name in names for case in drawn_cases(name, options.calls, options.seed)]
        cases += run_cases(drawn)
        print(*(case for case in drawn if case.verdict != SAME), sep="\n", flush=True)
    print(dict(Counter(case.verdict for case in cases)))
    print(f"{len(agreeing_operators(cases))} of {len(options.operators)} operators agree")


if __name__ == "__main__":
    main()
