"""The contracts batch, causality, padding and incremental, and the forms of a reference."""

import json

import gradgate
import numpy
import pytest
import torch
from torch import nn
from torch.nn import functional

SEQUENCES = "batch time _ -> batch time _"
MASKED = "batch time _, batch time -> batch time _"
ROWS = "batch _ -> batch _"


class Around(nn.Module):
    """`compute(self, *inputs)`, with a linear map and any further submodules."""

    def __init__(self, compute, **modules):
        super().__init__()
        self.compute, self.linear = compute, nn.Linear(4, 4)
        for name, module in modules.items():
            self.add_module(name, module)

    def forward(self, *args, **kwargs):
        return self.compute(self, *args, **kwargs)


def run(contract, layer):
    return gradgate.Checker(contracts=contract).check(layer)[contract]


def failure(contract, layer):
    result = run(contract, layer)
    assert result.status == "fail", str(result)
    return result.findings[0]


def passes(contract, layer):
    result = run(contract, layer)
    assert (result.status, [f for f in result.findings if f.severity != "note"]) == ("pass", []), str(result)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def sequence(module):
    return gradgate.layer(module, torch.randn(2, 6, 4)).axes(SEQUENCES).causal()


def padded(module, axes=MASKED):
    real = torch.arange(6) < torch.tensor([[6], [3]])
    return gradgate.layer(module, torch.randn(2, 6, 4) * real[..., None], real).axes(axes).padding(1)


def test_only_what_is_declared_is_planned():
    plain = gradgate.layer(nn.Tanh(), torch.randn(2, 3, 4))
    before = {result.contract for result in gradgate.check(plain).results}
    after = {result.contract for result in gradgate.check(plain.axes(SEQUENCES).causal()).results}
    assert after - before == {"batch", "causality"}


def test_a_leak_names_its_pair_and_its_stage_and_has_a_picture():
    peek = Around(lambda m, x: x + (torch.arange(6) == 3)[:, None] * x.roll(-1, 1))
    layer = sequence(nn.Sequential(nn.Linear(4, 4), peek, nn.Linear(4, 4)))
    report = gradgate.Checker(contracts="causality").check(layer)
    (found,) = json.loads(report.to_json())["results"][0]["findings"]
    sample = found["index"][0]
    assert found["message"].startswith(f"output [{sample}, 3, :] moves with input0 [{sample}, 4, :]")
    assert (found["kind"], found["stage"], found["influence"]["leaks"]) == ("leak", "1", [3 * 6 + 4])


def test_integer_tokens_are_changed_too():
    def layer(shift):
        module = Around(lambda m, tokens: m.embed(tokens).roll(shift, 1).cumsum(1), embed=nn.Embedding(9, 4))
        return gradgate.layer(module, torch.randint(9, (2, 6))).axes("batch time -> batch time _").causal()

    assert failure("causality", layer(-1)).kind == "leak"
    passes("causality", layer(0))


def test_a_leak_below_the_rounding_of_bfloat16_is_found_and_that_of_a_fourier_transform_is_none():
    faint = Around(lambda m, x: m.linear(x) + 1e-3 * x.mean(1, keepdim=True)).bfloat16()
    layer = gradgate.layer(faint, torch.randn(2, 6, 4).bfloat16()).axes(SEQUENCES).causal()
    assert failure("causality", layer).kind == "leak"

    def convolve(m, x):
        return torch.fft.irfft(torch.fft.rfft(x, 12, 1) * torch.fft.rfft(m.linear.weight, 12, 0), 12, 1)[
            :, :6
        ]

    passes("causality", sequence(Around(convolve)))


def test_dropout_behind_a_router_makes_no_leak():
    def route(m, x):
        out = torch.zeros_like(x)
        for chosen in (x[..., 0] > 0, x[..., 0] <= 0):
            out[chosen] = m.drop(m.linear(x[chosen]))
        return out

    for contract in ("batch", "causality"):
        passes(contract, sequence(Around(route, drop=nn.Dropout(0.5))))


def test_dropout_hides_no_leak():
    module = Around(lambda m, x: x + m.drop(x.roll(-1, 1)) * m.training, drop=nn.Dropout(0.999))
    assert failure("causality", sequence(module)).mode == "train"


def test_a_draw_for_each_sample_is_no_difference():
    module = Around(lambda m, x: x + m.linear(x) * (torch.rand(len(x), 1) > 0.3))
    passes("batch", gradgate.layer(module, torch.randn(6, 4)).axes(ROWS))


def test_padded_outputs_may_see_the_future():
    def attend(m, x, real):
        hidden = ~real[:, None] | torch.ones(6, 6, dtype=torch.bool).triu(1)
        return (m.linear(x) @ x.mT).masked_fill(hidden, -1e9).softmax(-1) @ x

    real = torch.arange(6) >= torch.tensor([[0], [3]])
    layer = gradgate.layer(Around(attend), torch.randn(2, 6, 4), real).axes(MASKED).causal()
    assert failure("causality", layer).kind == "leak"
    passes("causality", layer.padding(1))


def test_padding_may_move_no_maximum_gradient_or_buffer():
    pooled = padded(Around(lambda m, x, real: x.amax(1)), "batch time _, batch time -> batch _")
    assert failure("padding", pooled).tensor == "output"

    def straight_through(m, x, real):
        mean = m.linear(x).mean(1, keepdim=True)
        return x + (mean - mean.detach())

    assert "the gradient of linear.weight" in failure("padding", padded(Around(straight_through))).message
    recording = Around(lambda m, x, real: x + 0 * m.norm(x.mT).mT.detach(), norm=nn.BatchNorm1d(4))
    assert failure("padding", padded(recording)).tensor == "norm.running_mean"


@pytest.mark.parametrize("segments", [3, 12])
def test_segments_do_not_move_each_other(segments):
    def layer(joins):
        def mix(m, x, ids):
            apart = ids[:, None] != ids[None]
            apart[-1, 0] = not joins
            return (~apart).to(x.dtype) @ m.linear(x)

        ids = torch.arange(2 * segments) // 2
        named = gradgate.layer(Around(mix), torch.randn(len(ids), 4), ids=ids).axes("time _, time -> time _")
        return named.segments("ids")

    assert (
        f"output [{2 * segments - 1}, :] moves with input0 [0, :]" in failure("padding", layer(True)).message
    )
    passes("padding", layer(False))


def test_only_recorded_statistics_are_exempt():
    def layer(module):
        return gradgate.layer(module, torch.randn(5, 4)).axes(ROWS)

    passes("batch", layer(nn.BatchNorm1d(4)))
    assert failure("batch", layer(nn.BatchNorm1d(4, track_running_stats=False))).kind == "leak"
    beside = Around(lambda m, x: m.norm(x) + m.training * x.flip(0), norm=nn.BatchNorm1d(4))
    assert failure("batch", layer(beside)).mode == "train"

    def tally(m, x):
        m.seen += x.detach().sum()
        return x - m.training * x.mean(0)

    tallying = Around(tally)
    tallying.register_buffer("seen", torch.zeros(()))
    assert failure("batch", layer(tallying)).mode == "train"


def test_a_sample_alone_gives_the_same_shape_values_and_gradients():
    def layer(compute):
        return gradgate.layer(Around(compute), torch.randn(3, 4)).axes(ROWS)

    assert failure("batch", layer(lambda m, x: m.linear(x).squeeze())).kind == "shape"
    assert failure("batch", layer(lambda m, x: m.linear(x) / len(x))).kind == "split"
    scaled = failure("batch", layer(lambda m, x: x + (m.linear(x) - m.linear(x).detach()) / len(x)))
    assert "the gradient of linear.weight" in scaled.message
    by_place = layer(lambda m, x: x * torch.arange(1, 4)[:, None]).fixed_shapes()
    assert "moved one place" in failure("batch", by_place).message


def test_micro_batches_add_up():
    def layer(reduce):
        return gradgate.layer(Around(lambda m, x: reduce(m.linear(x))), torch.randn(4, 4)).axes("batch _ -> ")

    assert run("batch", layer(torch.sum)).status == "skipped"
    passes("batch", layer(torch.sum).additive())
    assert failure("batch", layer(torch.mean).additive()).kind == "split"


def running_sum(m, x, *rest, **named):
    return m.linear(x).cumsum(1)


def test_a_step_may_keep_its_state_in_a_buffer_and_take_keywords():
    def step(m, x, scale, state):
        out = running_sum(m, x) + m.total
        m.total.copy_(out[:, -1:])
        return out, None

    module = Around(running_sum)
    module.register_buffer("total", torch.zeros(2, 1, 4))
    layer = gradgate.layer(module, torch.randn(2, 6, 4), scale=torch.ones(2))
    passes("incremental", layer.axes("batch time _, batch -> batch time _").incremental(step))


def test_a_step_is_tried_in_chunks_and_in_eval_mode():
    def step(m, x, state):
        out = running_sum(m, x) + (0 if state is None or (x.shape[1] > 1 and not m.training) else state)
        return out, out[:, -1:]

    found = failure("incremental", sequence(Around(running_sum)).incremental(step))
    assert (found.mode, found.message[:22]) == ("eval", "in steps of 1, 2, 1, 2")


def test_a_step_that_refuses_chunks_is_not_measured_in_chunks():
    def step(m, x, state):
        assert x.shape[1] == 1
        return 2 * [m.linear(x) + (0 if state is None else state)]

    result = run("incremental", sequence(Around(running_sum)).incremental(step))
    assert (result.status, result.not_measured[0].reason) == ("pass", "refused")


def test_numpy_layers_are_held_to_the_same():
    def layer(axis):
        def backward(upstream, x):
            return numpy.flip(numpy.flip(upstream, axis).cumsum(axis), axis)

        def step(layer, x, state):
            out = layer(x) + (0 if state is None else state)
            return out, out[:, -1:]

        x = numpy.random.default_rng(0).normal(size=(3, 5))
        summed = (
            gradgate.layer(lambda x: x.cumsum(axis), x).backward(backward).axes("batch time -> batch time")
        )
        return summed.causal().incremental(step).reference(lambda layer, x: x @ numpy.tri(x.shape[1]).T)

    for contract in ("batch", "causality", "incremental", "parity"):
        passes(contract, layer(1))
    for contract in ("batch", "incremental", "parity"):
        failure(contract, layer(0))


@pytest.mark.parametrize(
    "plain",
    [
        lambda: lambda layer, x: functional.linear(x, layer.weight, layer.bias),
        lambda: nn.Linear(4, 3),
        lambda: gradgate.layer(nn.Linear(4, 3), torch.zeros(2, 4)),
        lambda: lambda: (nn.Linear(4, 3), (torch.zeros(2, 4),)),
    ],
    ids=["function", "module", "layer", "case function"],
)
def test_a_reference_gets_the_layers_tensors(plain):
    class Unbiased(nn.Linear):
        def forward(self, x):
            return x @ self.weight.T + 0.9 * self.bias

    passes("parity", gradgate.layer(nn.Linear(4, 3), torch.randn(2, 4)).reference(plain()))
    assert (
        failure("parity", gradgate.layer(Unbiased(4, 3), torch.randn(2, 4)).reference(plain())).tensor
        == "output"
    )


@pytest.mark.parametrize(
    ("contract", "declare", "complaint"),
    [
        ("causality", lambda layer: layer.causal(), "causal needs an input with an axis named time"),
        (
            "batch",
            lambda layer: layer.axes("batch _, batch time -> batch ..."),
            "the entry for input0 names 2 axes",
        ),
        (
            "batch",
            lambda layer: layer.axes("batch ..., time batch -> batch ..."),
            "batch has length 2 in input0, but 6",
        ),
        ("padding", lambda layer: layer.padding(1), "a name of its own for each axis of input1"),
        (
            "padding",
            lambda layer: layer.padding("mask"),
            "padding names the input 'mask'; choose from input0, input1",
        ),
        (
            "incremental",
            lambda layer: layer.axes(MASKED).incremental(running_sum),
            "the pair (outputs, state)",
        ),
    ],
)
def test_a_declaration_that_does_not_fit_is_refused_with_its_place(contract, declare, complaint):
    result = run(
        contract, declare(gradgate.layer(Around(running_sum), torch.randn(2, 6, 4), torch.ones(2, 6)))
    )
    assert result.status == "error"
    assert complaint in result.reason


def test_the_first_submodule_that_departs_from_a_reference_is_named():
    def stack(activation):
        return nn.Sequential(nn.Linear(4, 4), activation, nn.Linear(4, 2))

    layer = gradgate.layer(stack(nn.SiLU()), torch.randn(3, 4)).reference(stack(nn.GELU()))
    assert failure("parity", layer).stage == "1"


def test_a_leak_in_train_mode_hides_none_in_eval_mode():
    def modes(call):
        layer = padded(Around(call, norm=nn.BatchNorm1d(4)))
        result = gradgate.Checker(contracts="padding").check(layer)["padding"]
        return {finding.mode for finding in result.findings if finding.severity == "failure"}

    assert modes(lambda m, x, real: m.norm(x.mT).mT) == {"train"}
    assert modes(lambda m, x, real: m.norm(x.mT).mT + x.mean(1, keepdim=True)) == {"train", "eval"}
