"""Runs on the ranks that torchrun, or the caller's own process group, gives."""

import hashlib
import os
import pickle
from datetime import timedelta
from functools import cache, partial
from typing import Any

import torch.distributed as dist

from gradgate._torch.sharding import processes
from gradgate._torch.sharding.rank import Job, Record, run_rank

_PIECE = 1 << 22  # A store takes values of up to 8 MB.


def gives_ranks() -> bool:
    return dist.is_initialized() or dist.is_torchelastic_launched()


@cache
def _launcher_store() -> Any:
    store, _, _ = next(dist.rendezvous("env://"))
    return store


def _group_store(prefix: str) -> Any:
    """A connection of the rank's own, since a fork must not speak on its parent's."""
    return dist.PrefixStore(prefix, dist.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])))


def _absent(store: Any, key: str, size: int, seconds: float) -> list[int]:
    """The ranks that do not set their key in time."""
    keys = [f"{key}/{rank}" for rank in range(size)]
    try:
        store.wait(keys, timedelta(seconds=seconds))
    except RuntimeError:
        return [rank for rank in range(size) if not store.check([keys[rank]])]
    return []


def _exchange(store: Any, record: Record, rank: int, size: int) -> list[Record]:
    """Through the store, because the group is of no use once a rank has failed."""
    data = pickle.dumps(record)
    starts = range(0, len(data), _PIECE)
    for place, start in enumerate(starts):
        store.set(f"record/{rank}/{place}", data[start : start + _PIECE])
    store.set(f"pieces/{rank}", str(len(starts)))
    absent = _absent(store, "pieces", size, 2 * processes.timeout())

    def record_of(other: int) -> Record:
        if other in absent:
            return Record(failure="sends no result")
        places = range(int(store.get(f"pieces/{other}")))
        theirs: Record = pickle.loads(b"".join(store.get(f"record/{other}/{place}") for place in places))
        return theirs

    records = list(map(record_of, range(size)))
    if store.add("read", 1) == size:
        for other in range(size):
            for place in range(int(store.get(f"pieces/{other}"))):
                store.delete_key(f"record/{other}/{place}")
    return records


def run_on_given_ranks(job: Job, name: str) -> list[Record]:
    """Every rank runs the same checks, and `name` tells which runs belong together."""
    if dist.is_initialized():
        shared, rank, size = (
            dist.distributed_c10d._get_default_store(),
            dist.get_rank(),
            dist.get_world_size(),
        )
    else:
        shared, rank, size = _launcher_store(), int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    described = f"{name} {type(job.layer)} {job.conditions.default_dtype} {list(map(len, job.upstream))}"
    prefix = f"gradgate/{hashlib.sha256(described.encode(errors='replace')).hexdigest()}"
    prefix += f"/{shared.add(f'{prefix}/runs/{rank}', 1)}"
    store = dist.PrefixStore(prefix, shared)
    store.set(f"ready/{rank}", "")
    if absent := _absent(store, "ready", size, 2 * processes.timeout()):
        return [Record(failure="does not reach this check" * (other in absent)) for other in range(size)]
    if dist.is_initialized():
        record = run_rank(job)
    else:
        (record,) = processes.run_seats(
            job, [processes.Membership(rank, size, partial(_group_store, prefix), {})]
        )
    return _exchange(store, record, rank, size)
