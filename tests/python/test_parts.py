"""gradgate check --parts."""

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
