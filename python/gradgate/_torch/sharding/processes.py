"""Starts a process for each rank, and ends them all, whatever they do."""

import importlib
import importlib.util
import io
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from datetime import timedelta
from functools import partial
from multiprocessing.connection import Connection, wait
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

from gradgate._adapter.errors import CaseError, describe
from gradgate._torch.sharding.rank import Job, Record, run_rank

_GRACE = 10.0  # Seconds that the other ranks get, at least, once one has finished.


def timeout() -> float:
    """Seconds after which a rank counts as hung."""
    text = os.environ.get("GRADGATE_RANK_TIMEOUT", "120")
    with suppress(ValueError):
        if 0 < float(text) < 1e6:
            return float(text)
    raise CaseError(f"GRADGATE_RANK_TIMEOUT must be a number of seconds above 0, not {text!r}")


class Membership(NamedTuple):
    """A rank's place in its group."""

    rank: int
    size: int
    open_store: Callable[[], Any]
    environment: dict[str, str]


class _Packed(NamedTuple):
    """A job for a process that starts empty, with the files of the modules that it needs."""

    files: dict[str, str]
    job: bytes

    def unpack(self) -> Job:
        for name, file in self.files.items():
            if name not in sys.modules and (found := importlib.util.spec_from_file_location(name, file)):
                assert found.loader
                sys.modules[name] = importlib.util.module_from_spec(found)
                found.loader.exec_module(sys.modules[name])
        job: Job = pickle.loads(self.job)
        return job


def _pack(job: Job) -> _Packed:
    files: dict[str, str] = {}

    class Pickler(pickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            module = sys.modules.get(getattr(value, "__module__", None) or "")
            if module and "." not in module.__name__ and module.__name__ != "__main__":
                file = getattr(module, "__file__", None)
                files.update({module.__name__: file} if file and not hasattr(module, "__path__") else {})
            return NotImplemented

    try:
        Pickler(packed := io.BytesIO()).dump(job)
    except Exception as error:
        raise CaseError(
            "where there is an accelerator, ranks cannot be forked, and the case cannot be pickled: "
            f"define its classes and functions at the top of a file ({describe(error)})"
        ) from error
    return _Packed(files, packed.getvalue())


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _serve(job: Job | _Packed, membership: Membership, pipe: Connection) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    os.environ.update(membership.environment)
    torch.set_num_threads(1)  # A forked process has lost its parent's pool.
    try:
        job = job.unpack() if isinstance(job, _Packed) else job
        if job.device == "cuda":
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
        dist.init_process_group(
            "nccl" if job.device == "cuda" else "gloo",
            store=membership.open_store(),
            rank=membership.rank,
            world_size=membership.size,
            timeout=timedelta(seconds=2 * timeout()),
        )
        record = run_rank(job)
    except Exception as error:
        record = Record(failure=f"could not start: {describe(error)}", threw=True)
    pipe.send_bytes(pickle.dumps(record))
    threading.Event().wait()  # Its peers may not have read all that it sent them.


def _differentiate() -> None:
    try:
        torch.ones((), requires_grad=True).exp().backward()
    except RuntimeError:
        os._exit(1)
    os._exit(0)


def _start(process: Any) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*fork")  # The child uses none of this process's threads.
        process.start()


def _end(process: Any) -> None:
    process.kill()
    process.join()


def _can_fork(job: Job) -> bool:
    """Autograd refuses to run in a fork once it has started threads for an accelerator."""
    if job.device != "cpu" or sys.platform != "linux":
        return False
    _start(probe := multiprocessing.get_context("fork").Process(target=_differentiate))
    probe.join(_GRACE)
    _end(probe)
    return probe.exitcode == 0


def _receive(pipe: Connection, process: Any) -> Record:
    try:
        record: Record = pickle.loads(pipe.recv_bytes())
        return record
    except (EOFError, OSError):
        process.join(_GRACE)
    code = process.exitcode or 0
    if code >= 0:
        return Record(failure=f"exits with status {code}")
    names = {each.value: each.name for each in signal.Signals}  # Most real-time signals have none.
    return Record(failure=f"dies of {names.get(-code, f'signal {-code}')}")


def _collect(running: dict[Connection, Any]) -> list[Record]:
    """Once one has failed, the others only suffer from it."""
    start = time.monotonic()
    deadline = start + timeout()
    records: dict[Any, Record] = {}
    while waiting := [pipe for pipe in running if pipe not in records]:
        if not (ready := wait(waiting, max(deadline - time.monotonic(), 0))):
            hung = Record(failure=f"hangs: it had not finished after {time.monotonic() - start:.0f} s")
            return [records.get(pipe, hung) for pipe in running]
        records |= {pipe: _receive(pipe, running[pipe]) for pipe in waiting if pipe in ready}
        if failed := [pipe for pipe, record in records.items() if record.failure]:
            # A peer throws when a rank dies, and may be heard first.
            late = wait([pipe for pipe in running if pipe not in records], 0.2)
            records |= {pipe: _receive(pipe, running[pipe]) for pipe in running if pipe in late}
            cause = next(
                (pipe for pipe, each in records.items() if each.failure and not each.threw), failed[0]
            )
            return [records[pipe] if pipe is cause else Record() for pipe in running]
        deadline = min(deadline, time.monotonic() + max(_GRACE, 3 * (time.monotonic() - start)))
    return [records[pipe] for pipe in running]


def run_seats(job: Job, memberships: Iterable[Membership]) -> list[Record]:
    forks = _can_fork(job)
    context: Any = multiprocessing.get_context("fork" if forks else "spawn")
    given = job if forks else _pack(job)
    if forks:  # Once, and not in every rank of every run.
        for module in ("torch.distributed.tensor", "torch._dynamo"):
            with suppress(ImportError):
                importlib.import_module(module)
    running = {}
    with ExitStack() as stack:
        for membership in memberships:
            pipe, theirs = context.Pipe(duplex=False)
            stack.enter_context(pipe)
            with theirs:
                running[pipe] = context.Process(target=_serve, args=(given, membership, theirs))
                _start(running[pipe])
            stack.callback(_end, running[pipe])
        return _collect(running)


def run_on_new_ranks(job: Job, size: int) -> list[Record]:
    shared = {"WORLD_SIZE": str(size), "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    with TemporaryFile() as file:  # It has no name, so nothing is left if this process is killed.
        store = partial(_file_store, f"/proc/{os.getpid()}/fd/{file.fileno()}", size)
        return run_seats(
            job,
            (
                Membership(rank, size, store, shared | dict.fromkeys(("RANK", "LOCAL_RANK"), str(rank)))
                for rank in range(size)
            ),
        )


def _file_store(path: str, size: int) -> Any:
    return dist.FileStore(path, size)
