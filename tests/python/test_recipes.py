"""Each recipe of the manual passes, and its broken twin fails as the manual says."""

import os
import runpy
import subprocess
from pathlib import Path

import gradgate
import pytest
import torch
from command import run_check

HERE = Path(__file__).parent
RECIPES = HERE.parents[1] / "examples" / "recipes"


def check(folder, recipe, contracts, env=None):
    targets = (f"{RECIPES / recipe}.py:{function}" for function in ("case", "broken"))
    run = run_check(folder, *targets, "--contract", contracts, "--jobs", "1", env=env)
    assert {result["status"] for result in run.results if result["case"].endswith(":case")} == {"pass"}, (
        run.text
    )
    (failure,) = run.failures()
    return failure


def test_a_fused_kernel_fails_where_its_last_tile_is_partial(tmp_path):
    failure = check(tmp_path, "fused_kernel", "parity")
    assert failure["parameters"] == {"causal": "False", "length": "1"}
    assert "passes for 8" in failure["findings"][-1]["message"]


def test_a_triton_kernel_fails_where_a_row_does_not_fill_its_block(tmp_path):
    found = subprocess.run([HERE / "triton_packages"], stdout=subprocess.PIPE, text=True, check=True)
    path = os.pathsep.join([os.environ.get("PYTHONPATH", ""), found.stdout.strip()])
    env = os.environ | {"PYTHONPATH": path, "TRITON_INTERPRET": "1"}
    failure = check(tmp_path, "triton_kernel", "parity", env)
    assert "fails for width 3, 9; passes for 8" in failure["findings"][-1]["message"]


@pytest.mark.parametrize(
    ("recipe", "contracts", "blame"),
    [
        ("cached_decoder", "batch,causality,padding,incremental", ("incremental", "output", "incremental")),
        ("tensor_parallel", "sharded", ("sharded", "input0", "partial_gradient")),
    ],
)
def test_a_broken_twin_fails_one_contract(tmp_path, recipe, contracts, blame):
    failure = check(tmp_path, recipe, contracts)
    assert (failure["contract"], failure["findings"][0]["tensor"], failure["findings"][0]["kind"]) == blame


def test_a_fine_tune_passes_and_fails_if_its_checkpoint_leaves_out_the_scheduler(tmp_path):
    recipe = RECIPES / "fine_tune.py"
    run = run_check(tmp_path, recipe, f"{recipe}:broken", "--jobs", "1")
    passed = {(r["case"], r["contract"]) for r in run.results if r["status"] == "pass"}
    assert passed >= {
        ("fine_tune:case_adapter", "gradient"),
        ("fine_tune:case_optimizer", "context"),
        ("fine_tune:case", "serialize"),
    }, run.text
    assert [(r["case"], r["contract"]) for r in run.failures()] == [("fine_tune:broken", "serialize")]


@pytest.mark.parametrize("seed", range(5))
def test_the_rounding_of_frozen_layers_is_not_blamed_on_their_adapters(seed):
    recipe = runpy.run_path(str(RECIPES / "fine_tune.py"))

    def logits(model, tokens):
        with torch.autocast("cpu", torch.bfloat16):
            return model(tokens).logits

    gradgate.Checker(contracts="gradient", seed=seed).assert_ok(
        lambda: gradgate.layer(recipe["adapted"]()[0], torch.randint(32, (2, 6))).forward(logits)
    )
