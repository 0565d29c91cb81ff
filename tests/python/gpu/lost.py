"""Errors, of which only one ends the context. GPU names the device, which is the mock's by default."""

import os

import torch
from torch.nn import functional


def on_gpu(function, *inputs):
    return function, [each.to(os.environ.get("GPU", "gpu")) for each in inputs]


def case_a_only_speaks_of_an_assertion():
    def throws(x):
        raise RuntimeError("device-side assert triggered")

    return on_gpu(throws, torch.randn(3))


def case_b_gather():
    return on_gpu(lambda x, index: x.gather(0, index), torch.randn(3), torch.tensor([-1]))


def case_b_index():
    return on_gpu(lambda x, index: x[:, index], torch.randn(5, 3), torch.tensor([3]))


def case_b_label():
    return on_gpu(functional.cross_entropy, torch.randn(2, 3), torch.tensor([-100, 3]))


def case_c_asserts():
    def asserts(x):
        torch._assert_async(x.sum().isnan())
        return x

    return on_gpu(asserts, torch.randn(3))


def case_d_healthy():
    return on_gpu(torch.cos, torch.randn(3))
