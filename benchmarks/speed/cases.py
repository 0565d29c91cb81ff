"""The layers that are timed. They use nothing of gradgate's, so that any release of it can check them."""

import importlib
from typing import Any

import torch
from torch import Tensor, nn

Case = tuple[Any, tuple[Tensor]]

# Where `billion` and `seven_billion` have a wrong backward.
FAULTY_PART = "blocks.11.gate"
# The same for `llama_with_wrong_backward`.
FAULTY_ACTIVATION = "model.layers.1.mlp.act_fn"


def encoder() -> Case:
    """Dropout is off and the type is float64, since gradcheck can handle nothing else."""
    layer = nn.TransformerEncoderLayer(32, 2, 128, dropout=0.0, dtype=torch.float64)
    return layer, (torch.randn(2, 4, 32, dtype=torch.float64),)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Any:
        first, first_norm, second, second_norm = self
        return (x + second_norm(second(first_norm(first(x)).relu()))).relu()


def residual_block() -> Case:
    """A basic block of ResNet's third stage, on a batch of 8."""
    pairs = [(nn.Conv2d(256, 256, 3, padding=1, bias=False), nn.BatchNorm2d(256)) for _ in range(2)]
    return Residual(*(part for pair in pairs for part in pair)), (torch.randn(8, 256, 14, 14),)


def wide_mlp(width: int = 2048) -> Case:
    return nn.Sequential(*(nn.Linear(width, width) for _ in range(8))), (torch.randn(4, width),)


def gpt2() -> Case:
    library: Any = importlib.import_module("transformers")
    return library.GPT2Model(library.GPT2Config(use_cache=False)).eval(), (torch.randint(50257, (1, 8)),)


def llama() -> Case:
    library: Any = importlib.import_module("transformers")
    config = library.LlamaConfig(
        vocab_size=32,
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        use_cache=False,
    )
    return library.LlamaForCausalLM(config), (torch.randint(32, (2, 6)),)


class CarelessSiLU(torch.autograd.Function):
    """Its backward leaves out the slope of the sigmoid."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return nn.functional.silu(x)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Any:
        return upstream * ctx.saved_tensors[0].sigmoid()


class CarelessActivation(nn.Module):
    def forward(self, x: Tensor) -> Any:
        return CarelessSiLU.apply(x)


def llama_with_wrong_backward() -> Case:
    model, inputs = llama()
    model.set_submodule(FAULTY_ACTIVATION, CarelessActivation())
    return model, inputs


class SteepSiLU(nn.Module):
    """Its backward is half as steep again as its forward."""

    def forward(self, x: Tensor) -> Tensor:
        y = nn.functional.silu(x)
        return y + (y - y.detach()) / 2


class Block(nn.Module):
    def __init__(self, width: int, faulty: bool) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, dtype=torch.bfloat16)
        self.attention = nn.MultiheadAttention(width, width // 128, dtype=torch.bfloat16)
        self.up = nn.Linear(width, 4 * width, dtype=torch.bfloat16)
        self.gate = SteepSiLU() if faulty else nn.SiLU()
        self.down = nn.Linear(4 * width, width, dtype=torch.bfloat16)

    def forward(self, x: Tensor) -> Any:
        normal = self.norm(x)
        return x + self.attention(normal, normal, normal)[0] + self.down(self.gate(self.up(normal)))


def _transformer(width: int, depth: int) -> Case:
    model = nn.Sequential()
    model.add_module("blocks", nn.Sequential(*(Block(width, number == 11) for number in range(depth))))
    return model, (torch.randn(8, 1, width, dtype=torch.bfloat16),)


def billion() -> Case:
    return _transformer(2048, 20)


def seven_billion() -> Case:
    return _transformer(4096, 35)
