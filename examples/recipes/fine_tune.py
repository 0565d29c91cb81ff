"""A LoRA fine-tune of a small Llama from `transformers`: adapters under autocast, optimiser and loop."""

from typing import Any

import gradgate
import torch
import transformers
from torch import Tensor, nn

SETTINGS: dict[str, Any] = {"lr": 1e-2, "weight_decay": 0.1}


class Adapter(nn.Module):
    def __init__(self, base: nn.Linear, rank: int = 2) -> None:
        super().__init__()
        self.base, self.dropout = base, nn.Dropout(0.1)
        self.down = nn.Linear(base.in_features, rank, bias=False)
        self.up = nn.Linear(rank, base.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x: Tensor) -> Any:
        return self.base(x) + self.up(self.down(self.dropout(x)))


def pretrained() -> Any:
    """Stands in for `from_pretrained`: it has the same weights every time."""
    sizes: dict[str, Any] = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 24}
    config = transformers.LlamaConfig(
        **sizes, num_hidden_layers=1, num_attention_heads=2, initializer_range=0.3, use_cache=False
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return transformers.AutoModelForCausalLM.from_config(config).requires_grad_(False)


def adapted() -> tuple[Any, nn.ModuleDict]:
    """The model, and the part of it that trains."""
    model = pretrained()
    attention = model.model.layers[0].self_attn
    attention.q_proj, attention.v_proj = Adapter(attention.q_proj), Adapter(attention.v_proj)
    return model.train(), nn.ModuleDict({"query": attention.q_proj, "value": attention.v_proj})


def under_autocast(module: nn.Module, x: Tensor) -> Any:
    with torch.autocast("cpu", torch.bfloat16):
        return module(x)


def fine_tune(saved: list[str]) -> gradgate.Layer:
    model, adapters = adapted()
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], **SETTINGS)
    scheduler = transformers.get_cosine_schedule_with_warmup(optimizer, 4, 100)

    def step(i: int) -> None:
        batches = torch.randint(32, (2, 2, 7), generator=torch.Generator().manual_seed(i))
        for tokens in batches:  # Gradients accumulate inside a step, so no checkpoint has to hold them.
            logits = under_autocast(model, tokens[:, :-1]).logits.float()
            nn.functional.cross_entropy(logits.mT, tokens[:, 1:]).backward()
        nn.utils.clip_grad_norm_(adapters.parameters(), 1.0)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()

    parts = {"adapters": adapters, "optimizer": optimizer, "scheduler": scheduler}
    return gradgate.loop(step, **{name: parts[name] for name in saved})


def case_adapter() -> gradgate.Layer:
    return gradgate.layer(adapted()[1]["query"], torch.randn(2, 6, 16)).forward(under_autocast)


def case_optimizer() -> gradgate.Layer:
    return gradgate.optimizer(torch.optim.AdamW, **SETTINGS)


def case() -> gradgate.Layer:
    return fine_tune(saved=["adapters", "optimizer", "scheduler"])


def broken() -> gradgate.Layer:
    """The checkpoint leaves out the scheduler, so a resumed run warms up again."""
    return fine_tune(saved=["adapters", "optimizer"])
