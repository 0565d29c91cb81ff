"""Work, inputs, parameters and options that have no effect, and straight-through estimators."""

import socket
import warnings
from typing import Literal

import gradgate
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from planting import result_of
from torch import nn
from torch.utils.checkpoint import checkpoint


class Around(nn.Module):
    def __init__(self, call, **parts):
        super().__init__()
        self.call, self.first, self.second = call, nn.Linear(6, 6), nn.Linear(6, 6)
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x, *more):
        return self.call(self, x, *more)


def around(call, *more, **parts):
    return gradgate.layer(Around(call, **parts), torch.randn(4, 6), *more)


def found(result, kind):
    return [(each.severity, each.tensor) for each in result.findings if each.kind == kind]


def by_hand(forward, backward):
    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return forward(x)

        @staticmethod
        def backward(ctx, upstream):
            return backward(upstream)

    return Function.apply


def discards(m, x):
    h = m.first(x)
    m.second(h)
    return h


def test_a_dropped_result_fails_at_its_line():
    result = result_of(lambda: around(discards), "tape")
    assert found(result, "dropped") == [("failure", "second.weight")]
    assert f"test_effects.py:{discards.__code__.co_firstlineno + 2}" in result.findings[0].message


def test_a_wrapper_may_drop_part_of_a_result_but_not_excuse_what_is_dropped_inside():
    def wrapped(inner):
        return lambda: around(lambda m, x: m.inner(x)[0], inner=Around(inner))

    both = result_of(wrapped(lambda m, x: (m.first(x), m.second(x))), "tape")
    assert found(both, "dropped") == [("warning", "inner.second.weight")]
    assert "by_wrapper" in [finding.exemption for finding in both.findings]
    inside = result_of(wrapped(lambda m, x: (discards(m, x), x)), "tape")
    assert found(inside, "dropped") == [("failure", "inner.second.weight")]


def last_turn_unused(m, x):
    for _ in range(3):
        y, x = x, m.first(x)
    return y


def read_by_native_code(m, x):
    h = m.first(x)
    with torch._C.DisableTorchFunction():
        return x * float(h.detach().numpy().sum())


USED = {
    "state": lambda m, x: (setattr(m, "kept", m.second(x).detach()), m.first(x))[1],
    "python": lambda m, x: (m.second(x).sum().item(), m.second(x).tolist(), m.first(x))[2],
    "index": lambda m, x: m.first(x)[:, m.second(x).sum(0).argsort()],
    "loop": last_turn_unused,
    "forces": lambda m, x: torch.autograd.grad(m.second(m.first(x).tanh()).sum(), x, create_graph=True),
    "random": lambda m, x: (m.first(x), m.second(x))[int(np.random.rand() < 0.5)],
    "native": read_by_native_code,
}


@pytest.mark.parametrize("use", USED)
def test_a_result_is_not_dropped_if_it_is_used_indirectly(use):
    result = result_of(lambda: around(USED[use]), "tape")
    assert result.status != "error" and not found(result, "dropped")


@pytest.mark.parametrize(
    "extra", [torch.rand(4, 6), torch.ones(4, 6, dtype=torch.bool)], ids=["float", "bool"]
)
def test_an_input_is_unused_only_if_neither_its_values_nor_its_shape_matter(extra):
    def warnings_of(call):
        result = result_of(lambda: around(lambda m, x, y: call(m.second(m.first(x)), y), extra), "tape")
        return [tensor for severity, tensor in found(result, "inert") if severity == "warning"]

    assert warnings_of(lambda h, y: h) == ["input1"]
    assert warnings_of(lambda h, y: h / len(y)) == []
    assert warnings_of(lambda h, y: h * (y > 0)) == []


def zeroed(*names):
    made = around(lambda m, x: x + m.second(m.first(x)))
    for name, weight in made._target.named_parameters():
        if name.startswith(names):
            nn.init.zeros_(weight)
    return made


def test_two_factors_that_start_at_zero_are_stuck_and_one_is_not():
    stuck = found(result_of(lambda: zeroed("first", "second"), "training"), "stuck")
    assert {name for _, name in stuck} == {"first.weight", "first.bias", "second.weight"}
    assert result_of(lambda: zeroed("second"), "training").status == "pass"


def test_an_example_of_zeros_does_not_make_a_weight_stuck():
    assert result_of(lambda: (nn.Linear(3, 2), torch.zeros(2, 3)), "training").status == "pass"


class Centred(nn.Module):
    def __init__(self, in_eval, used=True):
        super().__init__()
        self.register_buffer("mean", torch.zeros(6))
        self.in_eval, self.used = in_eval, used

    def forward(self, x):
        y = x - self.mean * self.used
        if self.training or self.in_eval:
            self.mean = self.mean.lerp(x.detach().mean(0), 0.1)
        return y


@pytest.mark.parametrize(("in_eval", "used"), [(True, True), (True, False), (False, True)])
def test_statistics_that_move_in_eval_warn_if_the_outputs_follow(in_eval, used):
    result = result_of(lambda: (Centred(in_eval, used), torch.randn(4, 6)), "purity")
    assert found(result, "updated_in_eval") == [("warning", "mean")] * (in_eval and used)


def scaled_by_the_data(h):
    scale = h.abs().max() / 7
    return h + ((h / scale).round() * scale - h).detach()


def off_the_tape(h):
    with torch.no_grad():
        correction = h.round() - h
    return h + correction


ESTIMATORS = {
    "plain": lambda h: h + (h.round() - h).detach(),
    "negated": lambda h: h - (h - h.sign()).detach(),
    "cancelling": lambda h: (h > 0).float() + (h - h.detach()),
    "data": lambda h: h.floor().data - h.data + h,
    "cloned": lambda h: h.round().detach() - h.clone().detach() + h,
    "remainder": lambda h: h + (h - h % 0.5 - h).detach(),
    "scaled": scaled_by_the_data,
    "no_grad": off_the_tape,
    "gumbel": lambda h: F.gumbel_softmax(h, hard=True),
}


@pytest.mark.parametrize("idiom", ESTIMATORS)
def test_an_undeclared_estimator_is_verified(idiom):
    result = result_of(
        lambda: around(lambda m, x: m.second(ESTIMATORS[idiom](m.first(x))).tanh()), "gradient"
    )
    assert result.status == "pass" and result.measures["tensors"] == 5
    assert found(result, "straight_through")


def test_an_estimator_that_only_trains_passes_everything_when_built_in_eval():
    def call(m, x):
        h = 3 * m.first(x)
        return m.second(ESTIMATORS["plain"](h) if m.training else h.round())

    gradgate.assert_ok(lambda: (Around(call).eval(), torch.randn(4, 6)))


NOT_MEANT = {
    "smooth": lambda h: h + (h.sin() - h).detach(),
    "smooth_after_a_step": lambda h: (g := ESTIMATORS["plain"](h)) + (g.sin() - g).detach(),
    "stray_detach": lambda h: ESTIMATORS["plain"](h) / h.detach().norm(),
    "wrong_backward": lambda h: by_hand(torch.clone, lambda g: 0.9 * g)(ESTIMATORS["plain"](h)),
}


@pytest.mark.parametrize("fault", NOT_MEANT)
def test_the_idiom_excuses_nothing_else(fault):
    assert result_of(lambda: around(lambda m, x: NOT_MEANT[fault](m.first(x))), "gradient").status == "fail"


def test_a_surrogate_holds_every_cut_for_the_tensors_that_it_names():
    def declared(*tensors):
        made = around(lambda m, x: NOT_MEANT["stray_detach"](m.first(x)))
        return result_of(made.surrogate("meant", tensors), "gradient")

    assert declared().status == "pass" and declared().measures["tensors"] == 3
    assert {each.tensor for each in declared("first.weight").findings if each.severity == "failure"} == {
        "first.bias",
        "input0",
    }


def test_a_surrogate_does_not_excuse_a_fault_beside_its_cuts():
    def call(m, x):
        table = torch.eye(6)
        y = ESTIMATORS["plain"](m.first(x)) @ table
        table.data.mul_(1.5)
        return y

    assert result_of(lambda: around(call).surrogate("meant"), "gradient").status == "fail"


def hooked(h):
    h.register_hook(lambda g: 2 * g)
    return h


def rounded_through_data(h):
    (h := h.clone()).data.round_()
    return h


BY_HAND = {
    "function": by_hand(torch.round, torch.clone),
    "hook": hooked,
    "write": rounded_through_data,
    "fake_quantize": lambda h: torch.fake_quantize_per_tensor_affine(h.float(), 0.1, 0, -128, 127),
    "checkpoint": lambda h: checkpoint(NOT_MEANT["smooth"], h, use_reentrant=True),
}


@pytest.mark.parametrize("way", BY_HAND)
def test_a_surrogate_excuses_a_backward_that_cuts_do_not_explain(way):
    made = around(lambda m, x: m.second(BY_HAND[way](ESTIMATORS["scaled"](m.first(x))))).surrogate("meant")
    result = result_of(made, "gradient")
    assert result.status == "pass" and "declared" in {each.reason for each in result.not_measured}


STOCK = {
    "spectral_norm": lambda: (nn.utils.spectral_norm(nn.Linear(4, 3)), torch.randn(2, 4)),
    "weight_norm": lambda: (nn.utils.weight_norm(nn.Linear(4, 3)), torch.randn(2, 4)),
    "max_norm": lambda: (nn.Embedding(5, 4, max_norm=1.0), torch.tensor([0, 3, 3])),
    "by_frequency": lambda: (nn.Embedding(5, 4, scale_grad_by_freq=True), torch.tensor([0, 3, 3])),
    "fake_quantize": lambda: (
        nn.Sequential(torch.ao.quantization.FakeQuantize(), nn.Linear(4, 3)),
        torch.randn(2, 4),
    ),
    "script": lambda: (torch.jit.script(nn.Linear(4, 3)), torch.randn(2, 4)),
}


@pytest.mark.parametrize("name", STOCK)
def test_pytorchs_own_layers_need_no_declaration(name):
    with warnings.catch_warnings(action="ignore"):
        gradgate.assert_ok(STOCK[name])


class Scale(nn.Module):
    def __init__(self, fault="", gain=2.0, squash=False, width=3, kind: Literal["sin", "cos"] = "sin"):
        super().__init__()
        self.fault, self.squash, self.wave = fault, squash, getattr(torch, kind)
        self.weight = nn.Parameter(torch.randn(width))
        self.factor = 2.0 if fault == "ignored" else gain

    def forward(self, x):
        y = self.wave(x) * self.weight * self.factor
        if self.squash and self.fault == "refuses":
            raise ValueError("not supported")
        if self.squash and self.fault == "crashes":
            return self.activation(y)
        if self.squash and self.fault == "gradient":
            return by_hand(torch.tanh, torch.clone)(y)
        return y.tanh() if self.squash else y


def scale(fault=""):
    return gradgate.layer(Scale(fault, 3.0), torch.randn(2, 3))


def test_a_named_option_must_run_and_change_something():
    def named(fault):
        return result_of(lambda: scale(fault).options(gain=[1.0, 4.0], squash=[True]), "options")

    assert named("").status == "pass"
    assert found(named("ignored"), "ignored_option") == [("failure", "")]
    assert named("crashes").status == named("refuses").status == "fail"


def test_every_contract_runs_at_each_named_value():
    report = gradgate.check(lambda: scale("gradient").options(squash=[False, True]))
    assert report["options"].status == "pass" and report["gradient"].status == "fail"
    assert report["gradient"].parameters == {"option.squash": "True"}


def test_an_option_is_a_parameter_of_the_case_or_a_keyword_of_a_function():
    def case(act=torch.sin, unused=1):
        return gradgate.layer(act, torch.randn(3)).options(act=[torch.sin, torch.cos], unused=[1, 2])

    (ignored,) = result_of(case, "options").findings
    assert "option unused" in ignored.message

    def plain():
        made = gradgate.layer(lambda x, by=1, unused=0: by * x, np.ones(3))
        return made.backward(lambda upstream, x, by=1, unused=0: by * upstream).options(by=[2], unused=[1])

    (ignored,) = result_of(plain, "options").findings
    assert "option unused" in ignored.message


def test_a_reference_module_gets_the_option_too():
    class Plain(Scale):
        pass

    assert (
        result_of(lambda: scale().reference(Plain(gain=3.0)).options(gain=[5.0]), "parity").status == "pass"
    )


def test_a_misspelt_option_is_an_error():
    result = result_of(lambda: scale().options(gian=[1.0]), "options")
    assert result.status == "error" and "gain" in result.reason


def test_a_guessed_option_fails_only_if_it_crashes_by_accident():
    assert (
        result_of(scale, "options").status == result_of(lambda: scale("refuses"), "options").status == "pass"
    )
    (crash,) = result_of(lambda: scale("crashes"), "options").findings
    assert crash.severity == "failure" and "squash=True" in crash.message


def test_a_guessed_option_warns_only_if_the_class_never_reads_it():
    class Idle(nn.Linear):
        def __init__(self, stored=1.0, rare=1.0, channels_first=False):
            super().__init__(4, 3)
            self.stored, self.rare, self.channels_first = stored, rare, channels_first

        def forward(self, x):
            return super().forward(x.mT if self.channels_first else x) * (self.rare if x.ndim > 4 else 1)

    result = result_of(lambda: gradgate.layer(Idle(), torch.randn(2, 4)).options(), "options")
    (ignored,) = result.findings
    assert result.status == "pass" and ignored.severity == "warning" and "stored" in ignored.message
    assert ignored.exemption == "guessed_option"


def test_a_guessed_option_cannot_write_files_or_reach_the_network(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:

        class Eager(nn.Identity):
            def __init__(self, log=False, report=False, pretrained=False):
                super().__init__()
                assert pretrained is False or (tmp_path / "weights").touch()
                if log:
                    (tmp_path / "log").write_text("built")
                if report:
                    socket.create_connection(server.getsockname()).close()

        result = result_of(lambda: (Eager(), torch.randn(3)), "options")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert result.status == "skipped" and not list(tmp_path.iterdir())


def test_a_guessed_option_may_need_other_inputs_or_belong_to_a_base():
    class Normed(nn.LayerNorm):
        def __init__(self, by_batch=False, **more):
            super().__init__(4, elementwise_affine=True, **more)
            self.first = nn.BatchNorm1d(4) if by_batch else nn.Identity()

        def forward(self, x):
            return super().forward(self.first(x))

    result = result_of(lambda: (Normed(), torch.randn(2, 3, 4)), "options")
    assert result.status == "pass" and not result.findings


def test_a_guessed_option_may_need_inputs_with_more_axes():
    class Projection(nn.Module):
        def __init__(self, on_images=False):
            super().__init__()
            self.map = nn.Conv2d(4, 4, 1) if on_images else nn.Linear(4, 4)

        def forward(self, x):
            return self.map(x)

    assert result_of(lambda: (Projection(), torch.randn(2, 4)), "options").status == "skipped"


def test_an_expert_that_no_token_chooses_is_not_stuck():
    class Mixture(nn.Module):
        def __init__(self):
            super().__init__()
            self.router = nn.Linear(6, 32, bias=False)
            self.experts = nn.ModuleList(nn.Linear(6, 6, bias=False) for _ in range(32))

        def forward(self, x):
            weights, chosen = self.router(x).softmax(-1).max(-1)
            return torch.stack(
                [w * self.experts[i](row) for w, i, row in zip(weights, chosen, x, strict=True)]
            )

    for seed in range(4):
        checker = gradgate.Checker(contracts=["training"], seed=seed)
        assert checker.check(lambda: (Mixture(), torch.randn(8, 6)))["training"].status == "pass"
