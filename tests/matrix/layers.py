"""tanh(weight * x) with one planted fault, in PyTorch and in NumPy. layers.c and layers.cpp have the same."""

import numpy as np
import torch

# Each fault, with the contract that owns it and the status that it must get there.
FAULTS = {
    "wrong_forward": ("parity", "fail"),
    "wrong_in_float32": ("parity", "fail"),
    "wrong_backward": ("gradient", "fail"),
    "cut": ("tape", "fail"),
    "nan_gradient": ("finite", "fail"),
    "infinite_output": ("finite", "fail"),
    "backward_throws": ("gradient", "fail"),
    "forward_throws": ("gradient", "error"),
    "stale_cache": ("cache", "fail"),
    "lost_state": ("serialize", "fail"),
    "overwrites_input": ("purity", "fail"),
    "wrong_tail": ("shapes", "fail"),
    "nan_at_zero": ("values", "fail"),
    "dropped": ("tape", "fail"),
    "stuck": ("training", "fail"),
}


def gain_of(fault, x):
    return 2 if fault == "wrong_forward" or (fault == "wrong_in_float32" and x.itemsize == 4) else 1


def factor_of(fault, weight):
    """A square has no slope at zero, where a stuck weight starts."""
    return weight * weight if fault == "stuck" else weight


def forward(space, fault, x, weight):
    if fault == "forward_throws":
        return {}["missing"]
    y = gain_of(fault, x) * space.tanh(factor_of(fault, weight) * x)
    if fault == "infinite_output":
        y[0, 0] = space.inf
    return y


def backward(space, fault, x, weight, upstream):
    if fault == "backward_throws":
        return {}["missing"]
    inner = gain_of(fault, x) * upstream * (1 - space.tanh(factor_of(fault, weight) * x) ** 2)
    to_weight = (inner * x)[: 3 if fault == "wrong_tail" else None].sum(0)
    to_weight = to_weight * {"wrong_backward": 2, "nan_gradient": space.nan, "stuck": 2 * weight}.get(
        fault, 1
    )
    to_x = inner * factor_of(fault, weight) * (x / x if fault == "nan_at_zero" else 1)
    return to_x, None if fault == "cut" else to_weight


def spread_of(fault, spread):
    return {"stuck": 0, "ignored_option": 1}.get(fault, spread)


class Function(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, kept, fault):
        used = weight if kept is None else kept
        ctx.save_for_backward(x.clone(), used)
        ctx.fault = fault
        return forward(torch, fault, x, used)

    @staticmethod
    def backward(ctx, upstream):
        return *backward(torch, ctx.fault, *ctx.saved_tensors, upstream), None, None


class Module(torch.nn.Module):
    def __init__(self, fault, spread=1.0):
        super().__init__()
        self.weight = torch.nn.Parameter(spread_of(fault, spread) * torch.randn(4))
        self.register_buffer("shift", torch.randn(4), persistent=fault != "lost_state")
        self.fault, self.kept = fault, None

    def forward(self, x, planted=True):
        fault = self.fault if planted else ""
        if self.kept is None and fault == "stale_cache":
            self.kept = self.weight.detach().clone()
        kept = self.kept.to(x) if fault == "stale_cache" else None
        y = Function.apply(x, self.weight, kept, fault) + self.shift
        if fault == "overwrites_input":
            x.detach().mul_(0.5)
        if fault == "dropped":
            y.softmax(-1)
        return y


def plain(layer, x, planted=True):
    return torch.tanh(factor_of(layer.fault, layer.weight) * x) + layer.shift


class Array:
    def __init__(self, fault, spread=1.0):
        self.parameters = {"weight": spread_of(fault, spread) * np.random.randn(4).astype(np.float32)}
        self.buffers = {"shift": np.random.randn(4).astype(np.float32)}
        self.fault, self.kept = fault, None

    def forward(self, x):
        if self.kept is None or self.fault != "stale_cache":
            self.kept = self.parameters["weight"].copy()
        self.x = x.copy()
        y = forward(np, self.fault, x, self.kept) + self.buffers["shift"]
        if self.fault == "overwrites_input":
            x *= 0.5
        return y

    def backward(self, upstream):
        to_x, to_weight = backward(np, self.fault, self.x, self.kept, upstream)
        return {"input0": to_x} | ({} if to_weight is None else {"weight": to_weight})

    def save(self):
        return self.parameters, None if self.fault == "lost_state" else self.buffers

    def load(self, checkpoint):
        self.parameters, self.buffers = checkpoint[0], checkpoint[1] or self.buffers
