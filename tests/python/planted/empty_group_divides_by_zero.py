"""Messages are summed for each node and divided by the logarithm of one plus their count.
A node with no messages gives NaN. The example has none."""

import torch

EXPECT = {"verdict": "warn", "contract": ["values", "finite"], "needs": "nothing"}


def attenuate(messages, node, least):
    count = torch.bincount(node).to(messages.dtype)
    total = messages.new_zeros(len(count), messages.shape[1]).index_add(0, node, messages)
    return total / count.clamp(min=least).log1p()[:, None]


def case():
    return attenuate, (torch.randn(6, 4), torch.tensor([0, 0, 1, 1, 1, 2]), 0)


def fixed():
    return attenuate, (*case()[1][:2], 1)


def shows(make):
    call, (messages, _, least) = make()
    return bool(call(messages, torch.tensor([0, 0, 1, 1, 1, 3]), least).isnan().any())
