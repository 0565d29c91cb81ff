"""The contract sharded, on ranks that gradgate starts and on those that torchrun gives."""

import json
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import gradgate
import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

RECIPE = Path(__file__).parents[2] / "examples" / "recipes" / "tensor_parallel.py"


def run(shard, ranks=2):
    def case():
        module = nn.Sequential(nn.Linear(4, 6), nn.Dropout(0.2), nn.Tanh(), nn.Linear(6, 3))
        return gradgate.layer(module, torch.randn(5, 4)).sharded(shard, ranks)

    result = gradgate.Checker(contracts="sharded").check(case)["sharded"]
    assert multiprocessing.active_children() == []
    return result


def mesh():
    return init_device_mesh("cpu", (dist.get_world_size(),))


def tensor_parallel(layer):
    return parallelize_module(layer, mesh(), {"0": ColwiseParallel(), "3": RowwiseParallel()})


@pytest.mark.parametrize(
    ("shard", "ranks"),
    [
        (nn.parallel.DistributedDataParallel, 2),
        (lambda layer: fully_shard(layer, mesh=mesh()), 4),
        (tensor_parallel, 3),
    ],
    ids=["DDP", "FSDP2", "DTensor"],
)
def test_pytorchs_own_ways_pass(shard, ranks):
    result = run(shard, ranks)
    assert (result.status, result.measures["ranks"]) == ("pass", ranks), str(result)
    assert {finding.severity for finding in result.findings} <= {"note"}


def hooked(change, layer):
    layer[3].bias.register_hook(change)
    return layer


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (lambda g: g / 2, "scaled", "rank 0 of 2"),
        (lambda g: g * (1 + dist.get_rank()), "scaled", "rank 1 of 2"),
        (lambda g: g * (0.3, 0.7)[dist.get_rank()], "partial_gradient", "only this rank's share"),
        (lambda g: g.flip(0), "sharded", "the gradient of 3.bias is"),
    ],
)
def test_a_wrong_gradient_is_named_with_its_rank_and_pattern(change, kind, words):
    (found,) = (each for each in run(partial(hooked, change)).findings if each.severity == "failure")
    assert (found.tensor, found.kind) == ("3.bias", kind)
    assert words in found.message


def test_a_share_that_cannot_be_found_by_value_is_not_passed_in_silence():
    def halved(layer):
        layer[3].bias.data /= 2
        layer[3].register_forward_hook(lambda module, args, y: y + module.bias)
        return layer

    result = run(halved)
    assert result.status == "pass" and "3.bias" in result.not_measured[0].what


@pytest.mark.parametrize(
    ("mishap", "words"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "rank 1 of 2 dies of SIGKILL"),
        (lambda: os.kill(os.getpid(), signal.SIGRTMIN + 3), "rank 1 of 2 dies of signal"),
        (lambda: time.sleep(1000), "hang"),
        (lambda: 1 / 0, "rank 1 of 2 throws ZeroDivisionError"),
    ],
)
def test_a_lost_rank_costs_one_result_and_leaves_no_process(monkeypatch, mishap, words):
    def meet(module, args):
        if dist.get_rank() == 1:
            mishap()
        dist.barrier()

    def shard(layer):
        layer.register_forward_pre_hook(meet)
        return layer

    if words == "hang":
        monkeypatch.setenv("GRADGATE_RANK_TIMEOUT", "2")
    result = run(shard)
    assert result.status == "fail"
    assert words in result.findings[0].message


def test_the_ranks_meet_through_no_file_that_a_killed_worker_would_leave(monkeypatch, tmp_path):
    def shard(layer):
        assert not list(tmp_path.iterdir())
        return layer

    run(lambda layer: layer)  # Importing the compiler makes a folder of its own.
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert run(shard).status == "pass"


def test_ranks_are_spawned_where_they_cannot_be_forked(monkeypatch):
    monkeypatch.setattr("gradgate._torch.sharding.processes._can_fork", lambda job: False)
    result = run(partial(hooked, torch.neg))
    assert (result.status, result.findings[0].tensor) == ("fail", "3.bias"), str(result)
    assert "cannot be pickled" in run(lambda layer: layer).reason


def test_two_launchers_run_one_check_on_the_ranks_that_they_give(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    check = [
        "--no-python",
        "gradgate",
        "check",
        f"{RECIPE}:case",
        f"{RECIPE}:broken",
        "--contract=sharded",
        "--jobs=1",
    ]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    launchers = [
        subprocess.Popen(
            [*torchrun, f"--node-rank={node}", *check, f"--json={node}.json"], cwd=tmp_path, env=environment
        )
        for node in range(2)
    ]
    try:
        assert [launcher.wait(600) for launcher in launchers] == [1, 1]
    finally:
        for launcher in launchers:
            launcher.terminate()
    assert not (tmp_path / "1.json").exists()
    results = json.loads((tmp_path / "0.json").read_text())["results"]
    seen = {
        each["case"]: [each["status"], *(found["kind"] for found in each["findings"])] for each in results
    }
    assert seen == {"tensor_parallel:case": ["pass"], "tensor_parallel:broken": ["fail", "partial_gradient"]}


def test_a_later_rank_neither_writes_a_report_nor_ends_the_first(tmp_path):
    (tmp_path / "cases.py").write_text("def case(): raise ValueError")
    for rank, code in (("1", 0), ("0", 1)):
        environment = os.environ | {"TORCHELASTIC_RUN_ID": "none", "RANK": rank, "LOCAL_RANK": rank}
        command = ["gradgate", "check", "cases.py", "--contract=gradient", "--jobs=1", "--json=r.json"]
        assert subprocess.run(command, cwd=tmp_path, env=environment).returncode == code
        assert (tmp_path / "r.json").exists() == (rank == "0")
