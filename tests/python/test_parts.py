"""gradgate check --parts."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
import torch
from command import run_check
from gradgate._adapter.errors import Unsupported
from gradgate._case.layer import Example
from gradgate._library.calls import Call
from gradgate._library.fitting import SMALL, fitted, shrunk

MODEL = """
import torch, zoo
from torch import nn

class Masked(nn.Module):
    def forward(self, x, mask):
        return x.mul_(mask.detach())

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(10, 4)
        self.stack = nn.ModuleList(zoo.Attention(4, 2, layer_idx=i) for i in range(3))
        self.masked, self.good, self.bad, self.idle = Masked(), zoo.Cube(), zoo.HastyCube(), nn.Tanh()

    def forward(self, ids):
        x = self.embed(ids)
        for layer in self.stack:
            x = layer(x, x)
        x = self.masked(x.clone(), mask=torch.rand(x.shape))
        return self.bad(self.good(x)), self.good(x[:, 0])

def case():
    return Model(), (torch.randint(10, (2, 5)),)

def case_leaf():
    return nn.Linear(2, 2), (torch.randn(2),)

def case_throws():
    return nn.Sequential(nn.Tanh(), nn.Linear(2, 2)), (torch.randn(3),)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = shutil.copytree(Path(__file__).parent / "library", tmp_path_factory.mktemp("parts") / "library")
    (folder / "model.py").write_text(MODEL)
    return folder


@pytest.fixture(scope="module")
def run(folder):
    return run_check(folder, "model.py", "--parts", "--jobs", "1", "--contract", "gradient,tape,purity")


def test_each_distinct_part_that_runs_is_a_case_and_a_layer_without_parts_stays_whole(run):
    parts = ["embed", "stack.0", "stack.0.attend", "masked", "good", "good@2", "bad"]
    parts += ["Cubing", "Cubing@2", "Cubing@3"]
    expected = {"model:case_leaf", "model:case_throws", *(f"model:case/{part}" for part in parts)}
    assert {result["case"] for result in run.results} == expected, run.text


def test_only_the_faulty_parts_fail_and_a_model_that_throws_is_an_error(run):
    assert {(result["case"], result["status"]) for result in run.failures()} == {
        ("model:case/bad", "fail"),
        ("model:case/Cubing@2", "fail"),
        ("model:case_throws", "error"),
    }


def test_a_part_replays(run, folder):
    (failure,) = [result for result in run.failures() if result["case"] == "model:case/bad"]
    assert (
        run_check(folder, *shlex.split(failure["replay"])[2:]).results[0]["findings"] == failure["findings"]
    )


def test_large_inputs_are_cut_along_the_axes_that_may_vary_even_where_lengths_coincide():
    layer = torch.nn.Linear(256, 4)
    example = Example(
        (torch.randn(32, 256, 256, requires_grad=True),), {"mask": torch.rand(32, 256)[:, :, None]}
    )
    (x,), kwargs = shrunk(lambda x, mask: layer(x) * mask, example)
    assert x.shape[2] == 256
    assert x.numel() <= 4 * SMALL
    assert x.shape[:2] == kwargs["mask"].shape[:2]
    assert x.requires_grad


def test_a_call_that_returns_no_tensor_is_skipped_and_no_error():
    class Factors(torch.nn.Linear):
        def forward(self):
            return self

    with pytest.raises(Unsupported, match="returns no tensor"):
        fitted(Call(Factors(2, 2), Example((), {}), None, torch.float32), in_model=False)


KEPT = """
import os, torch, gradgate
from functools import partial
from torch import nn

class Act(nn.Module):
    def __init__(self, f):
        super().__init__()
        self.f = f
    def forward(self, x):
        return self.f(x)

class Square:
    def __init__(self, cut):
        self.settings = {"inner": {"cut": cut}}
    def __call__(self, x):
        return square(x, self.settings["inner"]["cut"])

class Dead(nn.Sequential):
    def forward(self, x):
        return self[1](self[0](x).detach())

def square(x, cut): return x * (x.detach() if cut else x)
def closure(cut): return lambda x: square(x, cut)
def pair(make): return nn.Sequential(Act(make(False)), Act(make(True))), torch.randn(2, 3)
def straight_through(): return Act(lambda x: x + (x.sin() - x).detach())

def case_partial(): return pair(lambda cut: partial(square, cut=cut))
def case_closure(): return pair(closure)
def case_object(): return pair(Square)
def case_method(): return pair(lambda cut: Square(cut).__call__)
def case_lambda(): return pair(lambda cut: (lambda x: x * x.detach()) if cut else (lambda x: x * x))
def case_hook():
    model, x = pair(lambda cut: torch.sin)
    model[1].register_forward_hook(lambda module, args, y: y * y.detach())
    return model, x
def case_alike(): return pair(lambda cut: closure(False))

def case_causal():
    model = nn.Sequential(Act(lambda x: x + x.mean(1, keepdim=True)))
    return gradgate.layer(model, torch.randn(2, 5, 3)).axes("batch time _ -> batch time _").causal()
def case_reference():
    return gradgate.layer(nn.Sequential(nn.Tanh()), torch.randn(3)).reference(lambda _, x: x.sin())
def case_known(): return gradgate.layer(*pair(closure)).known_failure("gradient", "it is cut")
def case_configured(): return pair(closure)
def case_named():
    model = nn.Sequential(nn.Linear(3, 3, bias=False), straight_through())
    return gradgate.layer(model, torch.randn(2, 3)).constant(0).surrogate("meant", "0.weight")
def case_dead(): return Dead(nn.Linear(3, 3), nn.Linear(3, 3)), torch.randn(2, 3)
def case_nan(): return nn.Sequential(nn.Linear(3, 3), Act(lambda x: (x - 99).sqrt())), torch.randn(2, 3)

@gradgate.sweep(n=[3, 7])
def case_sweep(n=3): return nn.Sequential(Act(lambda x: square(x, x.shape[-1] == 7))), torch.randn(2, n)
@gradgate.sweep(deep=[False, True])
def case_grows(deep=False): return nn.Sequential(nn.Tanh(), *[Act(closure(True))] * deep), torch.randn(2)
def case_set(wide=False): return nn.Sequential(nn.Tanh(), *[Act(closure(True))] * wide), torch.randn(2)
"""


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """For each case, the contracts that it does not pass or skip."""
    folder = tmp_path_factory.mktemp("kept")
    (folder / "m.py").write_text(KEPT)
    known = {"case": "m:case_configured", "contract": "gradient", "reason": "it is cut"}
    (folder / "gradgate.json").write_text(json.dumps({"known_failures": [known]}))
    flags = [
        "--parts",
        "--jobs",
        "1",
        "--set",
        "wide=True",
        "--contract",
        "gradient,tape,finite,parity,causality",
    ]
    run = run_check(folder, "m.py", *flags)
    assert run.code == 1, run.text
    found = {result["case"].removeprefix("m:case_"): {} for result in run.results}
    for result in run.results:
        if result["status"] not in ("pass", "skipped"):
            found[result["case"].removeprefix("m:case_")][result["contract"]] = result["status"]
    return found


@pytest.mark.parametrize("case", ["partial", "closure", "object", "method", "lambda", "hook"])
def test_modules_that_differ_only_in_a_function_are_two_parts(kept, case):
    assert kept[f"{case}/0"] == {}
    assert kept[f"{case}/1"]["gradient"] == "fail"


def test_modules_with_equal_closures_are_one_part(kept):
    assert [name for name in kept if name.startswith("alike")] == ["alike/0"]


def test_declarations_about_the_model_are_checked_on_the_whole(kept):
    assert (kept["causal"], kept["causal/0"]) == ({"causality": "fail"}, {})
    assert kept["reference"]["parity"] == "fail"
    assert kept["named"] == kept["named/0"] == kept["named/1"] == {}


@pytest.mark.parametrize("case", ["known", "configured"])
def test_a_known_failure_stays_known(kept, case):
    assert {name: found for name, found in kept.items() if case in name} == {
        case: {"gradient": "known_failure"}
    }


def test_a_dead_weight_and_a_nan_are_not_lost_between_the_parts(kept):
    assert kept["dead"]["tape"] == "fail"
    assert kept["nan/1"]


def test_parts_are_taken_at_each_point(kept):
    assert kept["sweep/0"] == kept["grows/1"] == kept["set/1"] == {"gradient": "fail"}
    assert kept["grows/0"] == {}


def test_a_crash_costs_one_case(tmp_path):
    (tmp_path / "m.py").write_text(KEPT.partition("def case_closure")[0] + "def case_crash(): os.abort()\n")
    run = run_check(tmp_path, "m.py", "--parts", "--jobs", "1", "--contract", "gradient")
    assert {result["case"]: result["status"] for result in run.results} == {
        "m:case_crash": "error",
        "m:case_partial/0": "pass",
        "m:case_partial/1": "fail",
    }


def test_neither_a_name_nor_a_missing_gradient_makes_an_input_constant():
    class Decoder(torch.nn.Module):
        def forward(self, x, target, mask, state, gate):
            return x * target.detach() * mask + state.detach() * gate.detach()

    class SquareLoss(torch.nn.Module):
        def forward(self, x, target):
            return (x - target.detach()) ** 2

    def constants(layer, *args):
        call = Call(layer, Example(args, {}), None, torch.float32)
        return fitted(call, in_model=False)._declared.constants

    x, y, z = torch.randn(3, 4)
    assert constants(Decoder(), x, y, torch.ones(4), torch.zeros(4), z) == ["input2"]
    assert constants(SquareLoss(), x, y) == ["input1"]
