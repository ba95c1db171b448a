import pickle
import re
from functools import cache
from pathlib import Path
from random import Random
from typing import Annotated

import numpy as np
import pytest

import opdialect
from opdialect import CheckError, Constraint, FloatTensor, Tensor, TensorSpec, require
from opdialect.checking.calls import is_filled
from opdialect.checking.probe import Probe
from opdialect.checking.search import Search
from opdialect.cli.main import main
from opdialect.rules.runner import Runner

PLANTED = Path(__file__).with_name("planted.py")
bugs = opdialect.load(PLANTED)
ms = opdialect.load("ms")


@cache
def errors(name):
    with pytest.raises(CheckError) as caught:
        opdialect.check(bugs[name])
    return caught.value.findings


def pasted(finding):
    with np.errstate(all="ignore"):
        return eval(finding.call, {"np": np, "opdialect": opdialect})


@pytest.mark.parametrize("name", list(bugs))
def test_a_planted_bug_is_found_with_default_settings(name):
    assert name.partition("_")[0] in [finding.kind for finding in errors(name)]
    assert errors(name)[0].location.file == str(PLANTED)


def test_a_failure_is_shrunk_to_a_call_that_can_be_pasted():
    (finding,) = errors("results_negative_axis")
    assert (
        finding.message == "the kernel gives float32[] for 'output', but the rule gives float32[1]"
    )
    assert finding.call.endswith("axis=-1)")
    with pytest.raises(opdialect.OperatorError, match=re.escape(finding.message)):
        pasted(finding)
    with pytest.raises(ZeroDivisionError):
        pasted(*errors("exception_zero_stride"))


@pytest.mark.parametrize("name", [name for name in bugs if name.startswith("exception")])
def test_a_pasted_call_raises_what_was_reported(name):
    finding = next(each for each in errors(name) if each.kind == "exception")
    with pytest.raises(Exception) as caught:
        pasted(finding)
    assert finding.message.startswith(f"a call raises {caught.type.__name__}")


def test_a_pasted_call_keeps_its_strides():
    (finding,) = errors("strides_lost_write")
    assert pasted(finding).any()


@pytest.mark.parametrize("name", ["gradient_factor", "gradient_forgotten_result"])
def test_a_pasted_gradient_gives_the_wrong_number(name):
    (finding,) = errors(name)
    ((gradient,),) = pasted(finding)
    assert f"is {gradient.item():.5g}, but" in finding.message


@pytest.mark.parametrize("name", ["relu", "median_dim", "dropout_ext", "gather_d", "inplace_mul"])
def test_kinks_ties_draws_indices_and_writes_pass(name):
    (outcome,) = opdialect.check("ms", [name], calls=80)
    assert not outcome.findings
    assert outcome.valid > 40 and outcome.invalid > 3 and outcome.gradients > 5


def sample(name, seed=0):
    return Search(Probe(ms[name].schema), Random(seed)).sample(200)


def test_the_search_reaches_every_mode_of_tightly_constrained_operators():
    layout = ms["flash_attention_score"].arguments[16]
    attention = [call for call in sample("flash_attention_score").valid if is_filled(call)]
    assert {call[16] for call in attention} == {*layout.choices}
    convolutions = [call for call in sample("convolution_grad").valid if is_filled(call)]
    modes = {(call[7], call[9] > 1) for call in convolutions}
    assert len(modes) == 4


def test_the_same_seed_draws_the_same_calls():
    assert sample("sum_ext", 5) == sample("sum_ext", 5) != sample("sum_ext", 6)


def test_sizes_come_from_the_rule_and_one_valid_call_may_be_all_there_is():
    my = opdialect.Dialect("my")

    @my.operator(differentiable=False)
    def image(x: Annotated[Tensor, Constraint(dtypes=("uint8",))]) -> Tensor:
        require(x.shape == (3, 48, 97), "'x' must be an image")
        return x

    image.kernel(np.copy)
    assert opdialect.check(my, calls=20)[0].valid == 20


def test_unsound_inference_is_found(monkeypatch):
    def guessing(self, arguments):
        return [Tensor((1,), "float32")]

    monkeypatch.setattr(Runner, "interpret", guessing)
    my = opdialect.Dialect("my")

    @my.operator(differentiable=False)
    def same(x: FloatTensor) -> Tensor:
        return x

    same.kernel(np.copy)
    with pytest.raises(CheckError, match="inference gives float32") as caught:
        opdialect.check(my)
    (finding,) = caught.value.findings
    assert eval(finding.call, {"my": my, "opdialect": opdialect}) == (TensorSpec((1,), "float32"),)


def test_a_check_that_does_not_apply_is_a_warning():
    my, generator = opdialect.Dialect("my"), np.random.default_rng(0)

    def same(x: FloatTensor) -> Tensor:
        return x

    my.operator(same, name="plain").kernel(np.copy)
    noisy = my.operator(same, name="noisy")
    noisy.kernel(lambda x: np.asarray(x + generator.random(x.shape), x.dtype))

    @noisy.gradient
    def _(dout):
        return dout

    plain, random = (outcome.findings for outcome in opdialect.check(my, calls=50))
    assert "warning: plain: has no gradient rule" in str(*plain)
    assert "warning: noisy: gives other results each time" in str(*random)


YAML = """
twice:
  args:
    x: {dtype: tensor}
  returns:
    y: {dtype: tensor}
"""


def test_yaml_without_a_dispatch_key_is_run_and_never_passes_unrun(tmp_path):
    (tmp_path / "twice_op.yaml").write_text(YAML)
    custom = opdialect.load(tmp_path)

    @custom["twice"].rule
    def _(x):
        return x

    with pytest.raises(CheckError, match="has no kernel"):
        opdialect.check(custom)
    custom["twice"].kernel(lambda x: x + x)
    assert opdialect.check(custom, calls=20)[0].valid == 20
    custom["twice"].kernel(lambda x: 1 // 0)
    with pytest.raises(CheckError) as caught:
        opdialect.check(custom, calls=20)
    with pytest.raises(ZeroDivisionError):
        eval(caught.value.findings[0].call)


def test_a_check_error_can_be_pickled():
    error = CheckError(errors("write_input"))
    assert pickle.loads(pickle.dumps(error)).findings == error.findings


def test_the_command_reports_and_exits(capsys):
    assert main(["check", str(PLANTED), "--only", "write_input", "--calls", "20"]) == 1
    out, err = capsys.readouterr()
    assert f"{PLANTED}:" in err and "error: write_input: the kernel changes 'x'" in err
    assert f"opdialect.load({str(PLANTED)!r}).stubs().write_input(np." in err
    assert out.startswith("0 of 1 operator passed")
    assert main(["check", "ms", "--only", "neg,abs", "--calls", "20", "--seed", "3"]) == 0
    assert capsys.readouterr().out.startswith("2 of 2 operators passed")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--only", "rellu"], "did you mean 'relu'"),
        (["--only", ""], "no operator to check"),
        (["--calls", "0"], "must be positive"),
        (["--jobs", "-1"], "must not be negative"),
        (["--timeout", "nan"], "must be positive"),
        (["--only", "neg", "--against", "mindspore", "--python", "no/python"], "cannot run"),
    ],
)
def test_a_wrong_call_is_refused(options, message, capsys):
    assert main(["check", "ms", "--calls", "10", *options]) == 2
    assert message in capsys.readouterr().err


def test_sound_operators_pass_without_a_warning():
    for outcome in opdialect.check(PLANTED.with_name("sound.py")):
        assert not outcome.findings and outcome.gradients > 10
