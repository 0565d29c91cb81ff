"""Records what each call of a submodule returns."""

from collections import Counter
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gradgate._adapter.subject import Forward, Output
from gradgate._case import tree
from gradgate._core import Pass
from gradgate._torch.instance import memory
from gradgate._torch.instance.conditions import uncompiled
from gradgate._torch.instance.module_subject import ModuleSubject


def intermediates(subject: ModuleSubject, run: Pass) -> Forward:
    recorded: list[tuple[str, Tensor]] = []
    calls: Counter[str] = Counter()

    def record(path: str, module: torch.nn.Module, args: Any, result: Any) -> None:
        calls[path] += 1
        name = f"{path} (call {calls[path]})" if calls[path] > 1 else path
        for array in tree.arrays(result, into_modules=False).values():
            if isinstance(array, Tensor) and array.dtype in memory.FLOATING:
                recorded.append((name, array.detach().clone()))

    with ExitStack() as hooks, uncompiled():
        for path, module in subject.registry.named_modules():
            if path and not isinstance(module, torch.jit.ScriptModule):
                hooks.enter_context(module.register_forward_hook(partial(record, path)))
        subject.evaluate(run, subject.copy_inputs(run))
    return Forward([Output(name, memory.export(tensor), False) for name, tensor in recorded], [])
