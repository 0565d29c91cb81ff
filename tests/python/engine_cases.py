"""Operators at the places where gradgate's engines once departed from PyTorch."""

import gradgate
import torch
from torch.nn import functional

INF = float("inf")


def at(function, *points):
    """Jitter would move the points apart and off their edges, so they are constants added to zeros."""
    fixed = [torch.tensor(each) for each in points]

    def forward(*tensors):
        moving, held = tensors[: len(fixed)], tensors[len(fixed) :]
        return function(*(x - x.detach() + point for x, point in zip(moving, held, strict=True)))

    made = gradgate.layer(forward, *map(torch.ones_like, fixed), *fixed)
    return made.constant(*range(len(fixed), 2 * len(fixed)))


def case_rotary():
    def rotate(x):
        angles = torch.arange(3, dtype=x.dtype, device=x.device)
        return torch.view_as_real(torch.view_as_complex(x.contiguous()) * torch.polar(angles + 1, angles))

    return rotate, torch.randn(4, 3, 2)


def case_fourier():
    return lambda x, k: torch.fft.irfft(torch.fft.rfft(x) * torch.fft.rfft(k)), torch.randn(8), torch.randn(8)


def case_negated_view():
    return lambda x: torch.view_as_complex(x.contiguous()).conj().imag * 2, torch.randn(4, 2)


def case_nearest():
    return torch.nn.Upsample(scale_factor=2.2), torch.randn(1, 2, 4, 4)


def case_bag_with_ties():
    def pool(table):
        indices, offsets = (torch.tensor(each, device=table.device) for each in ([2, 0, 1, 1], [0, 3, 3]))
        return functional.embedding_bag(indices, table, offsets, mode="max")

    return at(pool, [[1.0, 2.0], [1.0, 3.0], [0.0, 3.0]])


def case_distances_with_ties():
    def measure(a, b):
        return [torch.cdist(a, b, p) for p in (0.5, 1, 2, 3, INF)]

    return at(measure, [[1.0, -1.0, 0.0], [2.0, 2.0, 2.0]], [[0.0, 0.0, 0.0], [2.0, 2.0, 2.0]])


def case_logit():
    return at(lambda p: (p.logit(0.25), p.logit(0.625)), [-1.0, 0.0, 0.25, 0.4, 0.75, 1.0, 2.0])


def case_hyperbolic():
    return at(lambda x: (x.sinh() * 2.0**-100, x.cosh() * 2.0**-100), [-89.0, 80.0, 89.0])


def case_inverse_hyperbolic():
    return at(lambda x: (x.detach().asinh(), x.detach().abs().acosh()), [-INF, -3e38, 2.0, 1e7, 3e38, INF])


def case_running_log_sum():
    """PyTorch's own gradient is NaN where the sum is still empty."""

    def run(x):
        return x.detach().logcumsumexp(1), x[:, 1:].logcumsumexp(1)

    return at(run, [[-INF, 0.0, 100.0, 1.0, -100.0], [-INF, 3.0, -INF, 90.0, 91.0]])


def case_running_log_sum_past_a_large_term():
    return at(lambda x: x.logcumsumexp(0), [10000.0, 1.0, -2.0, 3.0, 0.5])


def case_whole_quotients():
    return at(lambda a: torch.div(a, 7, rounding_mode="trunc"), [7.0 * n for n in range(-40, 40)] + [INF])


def case_dropout_of_a_transposed_tensor():
    return lambda x: torch.nn.functional.dropout(x.T, 0.5) + torch.randn_like(x.T), (torch.randn(4, 6),)
