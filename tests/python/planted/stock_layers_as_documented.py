"""PyTorch's own layers, used as their documentation says, and habits that earn a warning at most."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

EXPECT = {"verdict": "pass"}


class Around(nn.Module):
    def __init__(self, call):
        super().__init__()
        self.call, self.first, self.second = call, nn.Linear(6, 6), nn.Linear(6, 6)

    def forward(self, x):
        return self.call(self, x)


def around(call):
    return Around(call), (torch.randn(4, 6),)


def case():
    return nn.utils.parametrizations.spectral_norm(nn.Linear(6, 7)), (torch.randn(4, 6),)


def case_starts_in_place():
    return nn.Sequential(nn.ReLU(inplace=True), nn.Linear(6, 7)), (torch.randn(4, 6),)


def case_hard_gumbel():
    return around(lambda m, x: F.gumbel_softmax(m.first(x), hard=True) + m.second(x))


def case_encoder_with_padding():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 1)
    return (
        encoder,
        (torch.randn(2, 5, 8),),
        {"src_key_padding_mask": torch.arange(5) >= torch.tensor([[5], [3]])},
    )


def case_unused_submodule():
    return around(lambda m, x: m.first(x))


def case_bias_before_batch_norm():
    return nn.Sequential(nn.Linear(6, 7), nn.BatchNorm1d(7, track_running_stats=False)), (torch.randn(4, 6),)


def case_samples_in_eval():
    return around(lambda m, x: m.first(x) + torch.randn_like(x) * F.softplus(m.second(x)))


def case_logged_statistic():
    return around(lambda m, x: (m.first(x), m.second(x).abs().mean().detach()))


def case_reentrant_checkpoint():
    return around(lambda m, x: checkpoint(m.first, x, use_reentrant=True) + m.second(x))


def case_checkpoint_with_dropout():
    return around(
        lambda m, x: (
            checkpoint(lambda h: F.dropout(m.first(h), 0.3, m.training), x, use_reentrant=False) + m.second(x)
        )
    )


def case_training_needs_targets():
    def call(m, x):
        if m.training:
            raise ValueError("targets are required in training mode")
        return m.first(x) + m.second(x)

    layer, inputs = around(call)
    return layer.eval(), inputs
