"""A correct custom product under autocast. Its parameters, inputs and output are float32, and yet it keeps
only bfloat16's digits of its float64 build."""

import gradgate
import torch
import torch.nn.functional as F

EXPECT = {"verdict": "pass", "needs": "declaration"}


class Product(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(ctx, x, weight):
        ctx.save_for_backward(x, weight)
        return x @ weight

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx, grad):
        x, weight = ctx.saved_tensors
        return grad @ weight.T, x.T @ grad


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.up = torch.nn.Linear(8, 16)
        self.down = torch.nn.Parameter(torch.randn(16, 8) / 4)

    def forward(self, x):
        with torch.autocast("cpu", torch.bfloat16):
            return x + Product.apply(F.gelu(self.up(x)), self.down)


def reference(layer, x):
    return x + F.gelu(layer.up(x)) @ layer.down


def case():
    return Block(), (torch.randn(4, 8),)


def declared():
    layer, inputs = case()
    return gradgate.layer(layer, *inputs).axes("batch _ -> batch _").reference(reference)
