"""Runs code that the user did not ask to run, such as a guessed constructor, where it can harm nothing.

    with guarded(seconds=60) as effects:
        module = cls(**guessed)
    if effects:
        ...  # Outside the guard, the same call would write a file or use the network.

`guarded` can be entered in any process, and undoes itself. It sees what Python does. A process that does
nothing else should also call `landlock.confine`, which binds native code and child processes too.
"""

import faulthandler
import os
import re
import resource
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

_MEMORY = 4 * 2**30  # Beyond what the process holds already.
_LARGEST_COPY = 64 * 2**20
# Each defaults to a place in the home folder, so without them caches go to the scratch home.
_CACHES = re.compile(r"XDG_\w+_HOME|(HF|TORCH|KERAS)_HOME|TORCH_EXTENSIONS_DIR|MPLCONFIGDIR|\w+_CACHE(_DIR)?")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# For each audit event, which arguments are a path that it changes, and the folder that the path starts from.
_CHANGES: dict[str, list[tuple[int, int | None]]] = {
    "os.chmod": [(0, 2)],
    "os.link": [(0, 2), (1, 3)],
    "os.mkdir": [(0, 2)],
    "os.remove": [(0, 1)],
    "os.rename": [(0, 2), (1, 3)],
    "os.rmdir": [(0, 1)],
    "os.symlink": [(1, 2)],
    "os.truncate": [(0, None)],
    "os.utime": [(0, 3)],
    "shutil.rmtree": [(0, None)],
}
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "urllib.Request")
_RESOURCES = re.compile(
    r"pretrain|download|fetch|^(load_?\w*|(init_)?weights)$"
    r"|(^|_)(checkpoint|ckpt|url|uri|hub|repo|path|dir|folder|root|file|filename)s?$"
)


class OutOfTime(BaseException):
    """Not an Exception, so that neither the layer nor a contract takes it for the layer's own error."""


def names_a_resource(parameter: str) -> bool:
    """Whether a constructor's parameter may ask for stored weights, a download or a file."""
    name = parameter.lower()
    return _RESOURCES.search(name) is not None and not name.endswith(("drop_path", "droppath"))


@contextmanager
def time_limit(seconds: float, stderr: int = 2) -> Iterator[None]:
    """Raises OutOfTime in the main thread. If that does not end the block, the process prints its stack to
    the descriptor `stderr`, and exits."""

    def interrupt(number: int, frame: object) -> None:
        raise OutOfTime(f"it takes more than {seconds:g} seconds")

    seconds = min(seconds, 1e8)  # The timers take no more.
    with ExitStack() as stack:
        stack.callback(faulthandler.cancel_dump_traceback_later)
        faulthandler.dump_traceback_later(seconds + max(10, seconds / 2), exit=True, file=stderr)
        if threading.current_thread() is threading.main_thread():
            # A timer of the caller's stands still meanwhile.
            stack.callback(signal.setitimer, signal.ITIMER_REAL, *signal.setitimer(signal.ITIMER_REAL, 0))
            stack.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, interrupt))
            stack.callback(signal.setitimer, signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_REAL, seconds, 1)
        yield


@contextmanager
def _memory_limit() -> Iterator[None]:
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    limit = used + _MEMORY if soft == resource.RLIM_INFINITY else min(soft, used + _MEMORY)
    resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


@cache
def requested_files() -> frozenset[Path]:
    """Files that the environment names, as for a log, and that hold nothing yet. They may be written."""
    paths = (value for value in os.environ.values() if value.startswith("/") and os.pathsep not in value)
    return frozenset(
        Path(os.path.realpath(path))
        for path in paths
        if (os.path.isfile(path) and not os.path.getsize(path))
        or (not os.path.lexists(path) and os.path.isdir(os.path.dirname(path)))
    )


class _Monitor:
    """Hears the interpreter's audit events, and refuses those that reach outside the scratch folder."""

    def __init__(self, scratch: Path) -> None:
        self.effects: list[str] = []
        self.origin: Path = _monitors[0].origin if _monitors else Path.cwd()
        self.scratch, self.home = scratch, scratch / "home"
        self.work = Path(tempfile.mkdtemp(prefix="work-", dir=scratch))
        self._requested = requested_files()

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if arguments[2] & _WRITING:
                self._change(arguments[0])
            elif not isinstance(arguments[0], int):
                self._provide(os.fsdecode(arguments[0]))
        elif event in _CHANGES:
            for path, folder in _CHANGES[event]:
                self._change(arguments[path], -1 if folder is None else arguments[folder], event)
        elif event in _LOOKUPS or (
            event in ("socket.connect", "socket.sendto") and arguments[0].family != socket.AF_UNIX
        ):
            self.effects.append("it uses the network")
            raise RuntimeError(self.effects[-1])  # An OSError would be retried.

    def _change(self, given: Any, folder: int = -1, event: str = "open") -> None:
        if isinstance(given, int):
            return
        start = f"/proc/self/fd/{folder}" if folder >= 0 else ""
        path = Path(os.path.realpath(os.path.join(start, os.fsdecode(given))))
        if path.is_relative_to(self.scratch):
            if event != "os.mkdir":
                self._note(path)
        elif event == "os.mkdir" and os.path.lexists(path):
            return  # It fails by itself, as `exist_ok` expects.
        elif path not in self._requested and not _is_device(path):
            cause = f"it writes to {path}"
            if os.path.lexists(path) or path.is_relative_to(self.origin):  # Else a search for a cache folder.
                self.effects.append(cause)
            raise PermissionError(cause)

    def _note(self, path: Path) -> None:
        """Temporary files, and the caches in the home's hidden folders, are nobody's work."""
        if path.is_relative_to(self.work):
            self.effects.append(f"it writes to {path.relative_to(self.work)}")
        elif path.is_relative_to(self.home) and not str(path.relative_to(self.home)).startswith("."):
            self.effects.append(f"it writes to ~/{path.relative_to(self.home)}")

    def _provide(self, name: str) -> None:
        """A file that is read by a relative name, such as a configuration, is copied from the user's."""
        if os.path.isabs(name) or ".." in Path(name).parts or os.path.lexists(self.work / name):
            return
        if os.path.isfile(source := self.origin / name) and source.stat().st_size <= _LARGEST_COPY:
            effects = len(self.effects)
            (self.work / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, self.work / name)
            os.utime(self.work / name, ns=(0, 0))
            del self.effects[effects:]

    def look_for_files(self) -> None:
        """Those that native code or a child process wrote, as `torch.save` does."""
        made = [*self.work.rglob("*"), *self.home.glob("[!.]*"), *self.home.glob("[!.]*/**/*")]
        for path in sorted(path for path in made if path.is_file() and path.stat().st_mtime_ns > 0):
            self._note(path)
            os.utime(path, ns=(0, 0))  # The home may serve again.


def _is_device(path: Path) -> bool:
    """Also a descriptor's name, and shared memory."""
    return path.parts[1:2] == ("proc",) or path.parent == Path("/dev/shm") or path.is_char_device()


_monitors: list[_Monitor] = []


@cache
def _listen() -> None:
    """An audit hook cannot be removed, so there is one for the life of the process."""
    sys.addaudithook(lambda event, arguments: _monitors[-1].hear(event, arguments) if _monitors else None)


@contextmanager
def guarded(seconds: float | None, scratch: Path | None = None) -> Iterator[list[str]]:
    """An empty working folder and home, no writing elsewhere, no network, and limited time and memory.

    Gives a list of what the block did or tried that would touch the user's files or the network. It is
    complete once the block has ended. `scratch` is a folder to work in, whose home and temporary files
    outlast the block; by default a new one is made and removed.
    """
    _listen()
    with ExitStack() as stack:
        folder = scratch or stack.enter_context(tempfile.TemporaryDirectory(prefix="gradgate-scratch-"))
        monitor = _Monitor(Path(folder).resolve())
        temporary = monitor.scratch / "tmp"
        for each in (monitor.home, temporary):
            each.mkdir(exist_ok=True)
        variables = {name: None for name in os.environ if _CACHES.fullmatch(name)} | {
            "HOME": str(monitor.home),
            "PWD": str(monitor.work),
            "TMPDIR": str(temporary),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        stack.callback(_set_variables, _set_variables(variables))
        stack.enter_context(patch.object(tempfile, "tempdir", str(temporary)))
        stack.enter_context(patch.object(sys, "dont_write_bytecode", True))
        sys.path[:] = map(os.path.abspath, sys.path)
        stack.callback(os.chdir, Path.cwd())
        os.chdir(monitor.work)
        stack.callback(monitor.look_for_files)
        stack.enter_context(_memory_limit())
        stack.callback(_monitors.pop)
        _monitors.append(monitor)
        if seconds is not None:
            stack.enter_context(time_limit(seconds))
        yield monitor.effects


def _set_variables(variables: Mapping[str, str | None]) -> dict[str, str | None]:
    """Returns the values that they had. None stands for one that is not set."""
    before = {name: os.environ.pop(name, None) for name in variables}
    os.environ.update({name: value for name, value in variables.items() if value is not None})
    return before
