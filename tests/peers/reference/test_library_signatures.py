"""Each library operator against MindSpore's YAML, and its effects against the true ones."""

import os
from functools import cache
from pathlib import Path

import pytest

import opdialect
from opdialect.diagnostics import Report
from opdialect.frontends import Source
from opdialect.frontends.mindspore import read_definitions
from opdialect.model.definition import ABSENT

ms = opdialect.load("ms")

OUR_OWN = {"bitcast", "fourier_transform", "random_seed", "stop_gradient"}
OUR_OWN |= {"complex_to_pairs", "pairs_to_complex", "select_scatter", "slice_scatter"}
IN_THE_YAML = [name for name in ms if name not in OUR_OWN]
TRUE_VIEWS = {"copy": None, "view_as": "input"}
TRUE_WRITES = {
    "adamw": {"var", "m", "v", "max_v"},
    "batch_norm_ext": {"running_mean", "runnning_var"},  # The YAML's spelling.
    "batch_norm_elemt": set(),
    "index_add_ext": set(),
    "generator": {"inputs"},
    "silent_check_v2": {"input_grad", "sfda", "step"},
    "silent_check_v3": {"avg", "input_grad", "step"},
    "dist_comm_all_gather": {"tensor_list"},
    "dist_comm_gather": {"gather_list"},
    **{f"dist_comm_{name}": {"input"} for name in ("broadcast", "irecv", "batch_isend_irecv")},
    **{
        f"dist_comm_{name}": {"other"}
        for name in (
            *("all_gather_into_tensor", "gather_into_tensor", "scatter", "scatter_tensor"),
            *("reduce_scatter", "reduce_scatter_tensor", "all_to_all_v", "all_to_all_v_single"),
        )
    },
}


@cache
def reference():
    folder = Path(os.environ["OPDIALECT_REFERENCE"], "mindspore", "ops-2.5.0")
    return {
        definition.name: definition for definition in read_definitions(Source(folder), Report())
    }


def signature(definition):
    return {
        "arguments": [
            (
                argument.name,
                argument.type_name,
                "required" if argument.default is ABSENT else argument.default,
                sorted(argument.casts),
                argument.handler,
                argument.mindspore.prim_init,
            )
            for argument in definition.arguments
        ],
        "results": [(result.name, result.type_name) for result in definition.results],
        "dtype_groups": definition.dtype_groups,
        "class": definition.mindspore.has_class and definition.class_name,
        "function": definition.mindspore.has_function and definition.function_name,
    }


def written(definition):
    return {argument.name for argument in definition.arguments if argument.written}


def test_every_operator_that_dispatches_is_there():
    dispatching = {name for name, definition in reference().items() if definition.dispatch}
    assert len(dispatching) == 450
    assert not dispatching - {*ms}


@pytest.mark.parametrize("name", IN_THE_YAML)
def test_signature(name):
    assert signature(ms[name].definition) == signature(reference()[name])


@pytest.mark.parametrize("name", IN_THE_YAML)
def test_effects(name):
    ours, theirs = ms[name].definition, reference()[name]
    assert ours.effects.view == TRUE_VIEWS.get(name, theirs.effects.view)
    assert ours.effects.collective == theirs.effects.collective
    assert written(ours) == TRUE_WRITES.get(name, written(theirs))
    for result, declared in zip(ours.results, theirs.results, strict=True):
        if declared.inplace in written(ours):
            assert result.inplace == declared.inplace
