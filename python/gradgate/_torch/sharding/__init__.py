"""Runs a sharded copy of a layer on every rank, and brings back what each computed."""

from dataclasses import replace
from typing import NamedTuple

import torch
import torch.distributed as dist

from gradgate._adapter.errors import CaseError, Unsupported
from gradgate._adapter.subject import Capsule, Forward, Output, Values
from gradgate._core import Pass
from gradgate._torch.instance import memory
from gradgate._torch.instance.module_subject import ModuleSubject
from gradgate._torch.sharding import launchers, processes
from gradgate._torch.sharding.rank import Job, Record


class Share(NamedTuple):
    slot: str
    name: str
    positions: Capsule
    gradient: Capsule


class Rank(NamedTuple):
    forward: Forward
    shares: list[Share]
    unknown: list[str]
    failure: str


def _rank(record: Record) -> Rank:
    outputs = [Output(name, memory.export(tensor), False) for name, tensor in record.outputs.items()]
    shares = [
        Share(held.slot, held.name, held.positions.__dlpack__(), held.gradient.__dlpack__())
        for held in record.held
    ]
    return Rank(Forward(outputs, []), shares, record.unknown, record.failure)


def run_sharded(subject: ModuleSubject, run: Pass, upstream: list[Values]) -> list[Rank]:
    if not dist.is_available():
        raise Unsupported("this build of PyTorch has no torch.distributed")
    engine = subject.conditions.engine
    device = engine.device if engine else torch.device("cpu")
    if device.type not in ("cpu", "cuda"):
        raise Unsupported(f"torch.distributed has no collectives for the device {device}")
    subject._switch_mode(run.mode == "train")
    job = Job(
        subject.layer,
        subject.registry,
        subject.inputs.bind(subject.inputs.masters),
        [name for name, master in subject.inputs.masters.items() if master.requires_grad],
        subject.declared.forward,
        subject.declared.shard,
        [values.copy() for values in upstream],
        replace(subject.conditions, streams=[], engine=None),
        run.seed,
        device.type,
    )
    if launchers.gives_ranks():
        records = launchers.run_on_given_ranks(job, f"{subject.declared.origin} {run.mode}")
    else:
        if device.type == "cuda" and torch.cuda.device_count() < subject.declared.ranks:
            raise Unsupported(f"NCCL needs a GPU for each of the {subject.declared.ranks} ranks")
        records = processes.run_on_new_ranks(job, subject.declared.ranks)
    for place, record in enumerate(records):
        if record.threw and job.conditions.promoted:
            raise Unsupported(f"in float64, rank {place} {record.failure}")
        if record.threw and not record.was_sharded:
            raise CaseError(f"in shard(layer), rank {place} {record.failure}")
    return list(map(_rank, records))
