"""The conditions under which a PyTorch layer runs: precision, draws, fresh memory and layouts."""

import os
import struct

import gradgate
import numpy as np
import pytest
import torch
from driver import Driver, a_pass, assert_same
from gradgate._torch.devices import precision
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

backends = torch.backends


def result_of(case, contract):
    return gradgate.Checker(contracts=contract).check(case)[contract]


def precisions():
    def reading(read):
        try:
            return read()
        except RuntimeError:
            return "throws"

    old = (
        torch._C._get_cudnn_allow_tf32,
        torch._C._get_cublas_allow_tf32,
        torch.get_float32_matmul_precision,
    )
    new = [torch._C._get_fp32_precision_getter(*setting) for setting in precision._SETTINGS]
    return [*map(reading, old), *new, os.environ.get("TRITON_F32_DEFAULT")]


@pytest.mark.parametrize(
    "setting",
    [
        "pass",
        "backends.fp32_precision = 'tf32'",
        "backends.fp32_precision = 'ieee'",
        "backends.cudnn.conv.fp32_precision = 'ieee'",
        "backends.cudnn.fp32_precision = 'ieee'",
        "backends.cudnn.allow_tf32 = False",
        "backends.cuda.matmul.allow_tf32 = True",
        "backends.cuda.matmul.fp32_precision = 'tf32'",
        "torch.set_float32_matmul_precision('medium')",
        "os.environ['TRITON_F32_DEFAULT'] = 'tf32'",
    ],
)
def test_float32_is_full_on_a_device_and_every_setting_comes_back(setting):
    usual = precisions()
    with precision.full_float32(on_device=True):  # Which also undoes what this test sets.
        torch._C._set_cudnn_allow_tf32(True)
        precision._put_back(usual[3:-1])
        exec(setting)
        before = precisions()
        with precision.full_float32(on_device=True):
            assert precisions() == [False, False, "highest"] + ["ieee"] * 10
        assert precisions() == before
    assert precisions() == usual


DRAWS = {
    "dropout": lambda x: functional.dropout(x, 0.3),
    "alpha_dropout": lambda x: functional.alpha_dropout(x, 0.3, training=True),
    "attention": lambda x: functional.scaled_dot_product_attention(x[None], x[None], x[None], dropout_p=0.3),
    "rand": lambda x: x * torch.rand(x.shape) + torch.randn_like(x),
    "out": lambda x: x * torch.randn(x.shape, out=x.new_zeros(0)),
    "normal": lambda x: torch.normal(x, 2.0) + torch.normal(0.0, 1.0, x.shape),
    "bernoulli": lambda x: x * torch.bernoulli(x.detach().sigmoid()),
    "random_": lambda x: x * torch.empty_like(x).random_() / 2**24,
    "randint": lambda x: x * torch.randint_like(x, 9) + x[torch.randperm(len(x))],
    "multinomial": lambda x: x.gather(1, x.detach().softmax(1).multinomial(2)),
    "gamma": lambda x: x * torch.distributions.Gamma(x.detach().abs() + 1, 1.0).sample(),
    "gumbel": functional.gumbel_softmax,
    "pool": lambda x: functional.fractional_max_pool2d(x[None], 2, (4, 5)),
    "overload": lambda x: x * torch.ops.aten.rand_like.default(x),
}


@pytest.mark.parametrize("name", DRAWS)
def test_draws_are_the_same_in_every_precision_and_layout(name):
    narrow, wide = (
        Driver.of(lambda: (DRAWS[name], torch.randn(6, 8)), float64=each) for each in (False, True)
    )
    expected = narrow.forward(seed=1)
    assert_same(wide.forward(seed=1), expected, 1e-5)
    assert_same(narrow.forward(seed=1, inputs="permuted"), expected, 1e-5)
    assert not np.allclose(narrow.forward(seed=2)["output"], expected["output"])


def test_a_leaky_slope_that_is_drawn_keeps_its_precision():
    result = result_of(lambda: (nn.RReLU(), torch.randn(4, 5)), "gradient")
    assert (result.status, result.resolutions["float64"] < 1e-5) == ("pass", True), str(result)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_compiled_layer_runs_compiled(dtype):
    def doubling(graph, _):
        return lambda *given: tuple(2 * y - y.detach() for y in graph(*given))

    def case():
        return torch.compile(lambda x: x.sin(), backend=doubling), torch.randn(8, 8, dtype=dtype)

    assert result_of(case, "gradient").status == "fail"


def copying(forward_rows, backward_rows):
    class Copy(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            y = torch.empty_like(x)
            y[:forward_rows] = x[:forward_rows]
            return y

        @staticmethod
        def backward(ctx, upstream):
            gradient = upstream.new_empty(upstream.shape)
            gradient[:backward_rows] = upstream[:backward_rows]
            return gradient

    return lambda: (Copy, torch.randn(4, 3))


@pytest.mark.parametrize(("rows", "status"), [((4, 4), "pass"), ((3, 4), "fail"), ((4, 3), "fail")])
def test_memory_that_is_never_written_is_nan(rows, status):
    result = result_of(copying(*rows), "finite")
    assert result.status == status
    assert all("never writes" in each.hint for each in result.findings)


def test_that_nan_can_be_told_from_others():
    last = Driver.of(copying(3, 4), float64=True).forward()["output"][-1]
    assert struct.pack(">d", last).hex() == "7ffda00000000000"


def test_integer_inputs_are_strided_with_gaps_that_hold_their_own_values():
    def raw(x, labels):
        return x, labels, labels.as_strided(labels.shape, (1,))

    driver = Driver.of(lambda: (raw, (torch.randn(2), torch.tensor([3, 1, 5, 2]))))
    _, labels, misread = driver.forward(inputs="strided").values()
    assert labels.tolist() == [3, 1, 5, 2] != misread.tolist()
    assert set(misread) <= set(labels)


def test_a_layer_that_refuses_strided_integers_still_gets_strided_activations():
    def strides(x, labels):
        return x * x.stride(0), labels.view(-1)

    driver = Driver.of(lambda: (strides, (torch.ones(2), torch.tensor([[0, 1], [2, 3]]))))
    assert driver.forward(inputs="strided")["output[0]"].tolist() == [2, 2]


@pytest.mark.parametrize(("factor", "status"), [(1, "pass"), (2, "fail")])
def test_the_stored_values_of_a_sparse_input_are_differentiated(factor, status):
    def propagate(edges, x):
        edges.register_hook(lambda gradient: gradient * factor)
        return torch.sparse.mm(edges, x)

    def case():
        return propagate, (torch.randn(4, 4).triu().to_sparse().requires_grad_(), torch.randn(4, 3))

    result = result_of(case, "gradient")
    assert result.status == status, str(result)
    assert [each.tensor for each in result.findings if each.severity == "failure"] == ["input0"] * (
        factor - 1
    )


@pytest.mark.parametrize(("number", "status"), [(float, "pass"), (np.float64, "fail")])
def test_a_checkpoint_is_loaded_as_torch_load_does_by_default(number, status):
    class Scaled(nn.Linear):
        def get_extra_state(self):
            return {"scale": number(2)}

        def set_extra_state(self, state):
            pass

    assert result_of(lambda: (Scaled(3, 2), torch.randn(4, 3)), "serialize").status == status


@pytest.mark.parametrize("contract", ["context", "pipeline"])
def test_a_checkpoint_that_replays_its_dropout_passes(contract):
    class Branch(nn.Module):
        def __init__(self):
            super().__init__()
            self.gain = nn.Parameter(torch.randn(6))

        def forward(self, x):
            return checkpoint(
                lambda x: functional.dropout((x * self.gain).sin(), 0.3), x, use_reentrant=False
            )

    result = result_of(lambda: (Branch(), torch.randn(4, 6)), contract)
    assert result.status == "pass", str(result)


def test_a_custom_operator_may_take_float8():
    @torch.library.custom_op("conditions::scale", mutates_args=())
    def scale(x: torch.Tensor, factor: torch.Tensor) -> torch.Tensor:
        return x * factor.to(x.dtype)

    scale.register_fake(lambda x, factor: torch.empty_like(x))
    factor = torch.ones(3).to(torch.float8_e4m3fn)
    subject = Driver.of(lambda: (scale, (torch.randn(3), factor))).subject
    assert subject.audit_custom_operators(a_pass()) == []


@pytest.mark.parametrize("is_tf32", [True, False])
def test_tf32_is_named_only_where_a_kernel_insists_on_it(is_tf32):
    def operand(x):
        coarse = (
            (x.detach().view(torch.int32) & ~0x1FFF).view(torch.float32) if is_tf32 else 0.9993 * x.detach()
        )
        return coarse + (x - x.detach())

    def product(a, b):
        return a @ b if a.dtype is torch.float64 else operand(a) @ operand(b)

    def case():
        return gradgate.layer(product, torch.randn(16, 32), torch.randn(32, 16)).reference(
            lambda _, a, b: a @ b
        )

    result = result_of(case, "parity")
    assert (result.status, "TF32" in result.findings[0].hint) == ("fail", is_tf32), str(result)
