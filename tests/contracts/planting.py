"""Plants a fault in a backward, and runs one contract."""

import gradgate
import torch


def by_hand(forward, backward):
    """A custom function of one tensor. `backward` takes the context, the input and the upstream gradient."""

    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return forward(x)

        @staticmethod
        def backward(ctx, upstream):
            return backward(*ctx.saved_tensors, upstream)

    return Function.apply


def result_of(make, contract, **options):
    return gradgate.Checker(contracts=[contract], **options).check(make)[contract]
