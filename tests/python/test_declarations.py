"""Each declaration turns a failure into what its author meant."""

import gradgate
import pytest
import torch
from torch import nn


class Round(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: (4 * x).round() / 4)
    backward = staticmethod(lambda ctx, upstream: upstream)


class Rounded(nn.Linear):
    def forward(self, x):
        return nn.functional.linear(x, Round.apply(self.weight), self.bias)


class Packed(nn.Linear):
    packed = None

    def drop(self):
        self.packed = None

    def forward(self, x):
        if torch.is_grad_enabled():
            return super().forward(x)
        if self.packed is None:
            self.packed = self.weight.clone()
        return nn.functional.linear(x, self.packed, self.bias)


class Decaying(nn.Linear):
    def forward(self, x):
        result = nn.functional.linear(x, self.weight.clone(), self.bias)
        self.weight.data.mul_(0.9)
        return result


def linear(kind):
    return gradgate.layer(kind(3, 2), torch.randn(4, 3))


DECLARATIONS = {
    "constant": (
        "tape",
        lambda: gradgate.layer(lambda x, y: x * y.detach(), *torch.randn(2, 3)),
        lambda c: c.constant(1),
    ),
    "surrogate": ("gradient", lambda: linear(Rounded), lambda c: c.surrogate("straight through", "weight")),
    "flush": ("cache", lambda: linear(Packed), lambda c: c.flush(Packed.drop)),
    "writes_inputs": (
        "purity",
        lambda: gradgate.layer(torch.tanh_, torch.randn(3)),
        lambda c: c.writes_inputs(),
    ),
    "writes_parameters": ("purity", lambda: linear(Decaying), lambda c: c.writes_parameters()),
    "known_failure": ("gradient", lambda: linear(Rounded), lambda c: c.known_failure("gradient", "rounds")),
}


@pytest.mark.parametrize("name", DECLARATIONS)
def test_a_declaration_answers_a_failure(name):
    contract, case, declare = DECLARATIONS[name]
    assert gradgate.Checker(contracts=contract).check(case)[contract].status == "fail"
    gradgate.assert_ok(lambda: declare(case()))


def test_a_bound_flush_is_called_on_each_copy():
    module = Packed(3, 2)
    gradgate.assert_ok(gradgate.layer(module, torch.randn(4, 3)).flush(module.drop))


def test_every_example_is_checked():
    layer = gradgate.layer(lambda x, exact: x * (x if exact else x.detach()), torch.randn(3), True)
    gradgate.assert_ok(layer)
    assert gradgate.check(layer.example(torch.randn(2), exact=False))["gradient"].status == "fail"


def test_an_allocation_budget_is_enforced():
    check = gradgate.Checker(contracts="allocation").check
    assert check(gradgate.layer(torch.exp, torch.randn(100)).allocation_budget(800)).ok
    assert check(gradgate.layer(torch.exp, torch.randn(100)).allocation_budget(799)).failures


def test_a_declared_count_must_agree_with_the_tensors():
    check = gradgate.Checker(contracts="surface").check
    assert check(linear(nn.Linear).count(lambda module: 8)).ok
    assert check(linear(nn.Linear).count(lambda module: module.weight.numel())).failures


def test_pytorchs_inplace_flag_is_a_declaration():
    gradgate.assert_ok(nn.ReLU(inplace=True), torch.randn(5))
    assert gradgate.check(torch.relu_, torch.randn(5))["purity"].status == "fail"
