"""Has the Linux kernel hold a process to its scratch folder, with Landlock (see `man 7 landlock`)."""

import ctypes
import os
import struct
from pathlib import Path

from gradgate._library.guard import requested_files

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # The same on every architecture.
_NO_NEW_PRIVILEGES = 38
_WRITE_FILE, _MAKE_FILE, _MOVE, _TRUNCATE = 1 << 1, 1 << 8, 1 << 13, 1 << 14
_MAKE_AND_REMOVE = 0b1_1111_1111_0000
_CONNECT_TCP = 1 << 1


def confine(scratch: Path) -> bool:
    """For good, this thread and all that it starts can write only there, and open no TCP connection.

    Returns False, and changes nothing, where the kernel has no Landlock: before Linux 5.13, and in some
    containers. TCP is covered from Linux 6.7.
    """
    libc = ctypes.CDLL(None, use_errno=True)

    def call(*arguments: int | bytes | None) -> int:
        return int(libc.syscall(*(ctypes.c_long(x) if isinstance(x, int) else x for x in arguments)))

    def require(result: int) -> int:
        if result < 0:
            raise OSError(ctypes.get_errno(), f"Landlock failed: {os.strerror(ctypes.get_errno())}")
        return result

    if (version := call(_CREATE_RULESET, None, 0, 1)) < 1:
        return False
    changes = (
        _WRITE_FILE | _MAKE_AND_REMOVE | (_MOVE if version > 1 else 0) | (_TRUNCATE if version > 2 else 0)
    )
    handled = struct.pack("=QQ", changes, _CONNECT_TCP if version > 3 else 0)
    allowed = [(scratch, changes), (Path("/dev"), changes), (Path("/proc"), changes)]
    # A rule cannot name a file that is yet to be made. Its neighbours still cannot be emptied or removed.
    allowed += [
        (file, changes & (_WRITE_FILE | _TRUNCATE))
        if file.exists()
        else (file.parent, _WRITE_FILE | _MAKE_FILE)
        for file in requested_files()
    ]
    ruleset = require(call(_CREATE_RULESET, handled, len(handled), 0))
    for path, access in allowed:
        descriptor = os.open(path, os.O_PATH)
        require(call(_ADD_RULE, ruleset, 1, struct.pack("=Qi", access, descriptor), 0))
        os.close(descriptor)
    require(libc.prctl(*map(ctypes.c_ulong, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0))))
    require(call(_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)
    return True
