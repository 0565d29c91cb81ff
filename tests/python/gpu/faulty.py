"""Faults that only a device shows. GPU names the device, which is the mock's by default."""

import os

import torch

GPU = os.environ.get("GPU", "gpu")


class Kernel(torch.autograd.Function):
    """Takes only device tensors, as Triton's kernels do. Its backward is 0.02% too large."""

    @staticmethod
    def forward(ctx, x):
        if x.is_cpu:
            raise ValueError("Pointer argument (at 0) cannot be accessed from Triton (cpu tensor?)")
        ctx.save_for_backward(x)
        return x.sin()

    @staticmethod
    def backward(ctx, upstream):
        return upstream * ctx.saved_tensors[0].cos() * 1.0002


def case_kernel_built_on_the_device():
    return Kernel, (torch.randn(3, 4).to(GPU),)


def case_kernel_built_on_the_host():
    return Kernel, (torch.randn(3, 4),)
