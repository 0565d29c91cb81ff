"""Layers and inputs that PyTorch and transformers define, as gradgate cases."""

import copy
import importlib
import itertools
import sys
import types
import unittest
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gradgate
import torch
from torch.utils._pytree import tree_flatten, tree_unflatten


class Sample(NamedTuple):
    entry: str
    number: int
    layer: torch.nn.Module
    inputs: list[torch.Tensor]

    def factory(self) -> Callable[[], Any]:
        constants = [place for place, each in enumerate(self.inputs) if not each.requires_grad]
        return lambda: gradgate.layer(
            copy.deepcopy(self.layer), *(each.detach().clone() for each in self.inputs)
        ).constant(*constants)


def internal(name: str) -> Any:
    """One of PyTorch's test modules. They import expecttest only for a base class, so a stand-in serves."""
    stand_in: Any = types.ModuleType("expecttest")
    stand_in.TestCase = unittest.TestCase
    sys.modules.setdefault("expecttest", stand_in)
    return importlib.import_module(f"torch.testing._internal.{name}")


class Bound(torch.nn.Module):
    """A call whose only free arguments are its tensors."""

    def __init__(self, call: Callable[..., Any], args: Any, kwargs: Any) -> None:
        super().__init__()
        self.call = call
        self.leaves, self.structure = tree_flatten((args, kwargs))
        self.free = [i for i, leaf in enumerate(self.leaves) if torch.is_tensor(leaf)]
        self.inputs = [
            self.leaves[i].detach().requires_grad_(self.leaves[i].requires_grad) for i in self.free
        ]
        for i in self.free:
            self.leaves[i] = None
        self.training = getattr(call, "training", True)

    def forward(self, *inputs: torch.Tensor) -> Any:
        leaves = list(self.leaves)
        for i, tensor in zip(self.free, inputs, strict=True):
            leaves[i] = tensor
        args, kwargs = tree_unflatten(leaves, self.structure)
        return self.call(*args, **kwargs)


def spread(samples: list[Any], count: int) -> Iterator[tuple[int, Any]]:
    """Up to `count` samples, evenly spaced, with their numbers. Empty and scalar ones tend to come first."""
    stride = max(1, len(samples) // count)
    return itertools.islice(list(enumerate(samples))[::-stride], count)


def module_db(count: int) -> Iterator[Sample]:
    for info in internal("common_modules").module_db:
        torch.manual_seed(0)
        samples = info.module_inputs_func(
            info, device="cpu", dtype=torch.float64, requires_grad=True, training=True
        )
        for number, sample in spread([each for each in samples if each.forward_input], count):
            module = info.module_cls(
                *sample.constructor_input.args, **sample.constructor_input.kwargs
            ).double()
            bound = Bound(module, sample.forward_input.args, sample.forward_input.kwargs)
            yield Sample(info.name, number, bound, bound.inputs)


def operator_of(info: Any, sample: Any) -> Callable[..., Any]:
    """With PyTorch's own wrappers, which for instance keep a matrix symmetric where the operator needs it."""
    return lambda *args, **kwargs: sample.output_process_fn_grad(
        info.gradcheck_wrapper(info.op, *args, **kwargs)
    )


def op_db(count: int) -> Iterator[Sample]:
    for info in internal("common_methods_invocations").op_db:
        if not info.supports_autograd or torch.float64 not in info.supported_backward_dtypes("cpu"):
            continue
        torch.manual_seed(0)
        for number, sample in spread(
            list(info.sample_inputs("cpu", torch.float64, requires_grad=True)), count
        ):
            bound = Bound(operator_of(info, sample), (sample.input, *sample.args), sample.kwargs)
            if all(each.layout == torch.strided for each in bound.inputs):
                yield Sample(info.full_name, number, bound, bound.inputs)


TINY = {
    "vocab_size": 37,
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "pad_token_id": 0,
}
WIDE = {"intermediate_size": 24}
GROUPED = {**WIDE, "num_key_value_heads": 1, "head_dim": 8}
SEQUENCE_TO_SEQUENCE = {
    "decoder_layers": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 24,
    "decoder_ffn_dim": 24,
}
ARCHITECTURES: dict[str, dict[str, Any]] = {
    **dict.fromkeys(["bert", "roberta", "deberta-v2", "gpt_neox", "mpnet", "phi"], WIDE),
    **{name: {**WIDE, "embedding_size": 16} for name in ["albert", "electra", "roformer"]},
    **dict.fromkeys(["llama", "mistral", "qwen2", "qwen3", "gemma", "gemma2", "olmo2"], GROUPED),
    **{name: {} for name in ["gpt2", "bloom", "falcon"]},
    "distilbert": {"hidden_dim": 24},
    "gptj": {"rotary_dim": 4},
    "opt": {"ffn_dim": 24, "word_embed_proj_dim": 16},
    "mamba": {"state_size": 4},
    "bart": SEQUENCE_TO_SEQUENCE,
    "t5": {"d_kv": 8, "d_ff": 24, "num_decoder_layers": 2},
    "reformer": {
        "attn_layers": ["local", "lsh"],
        "attention_head_size": 8,
        "feed_forward_size": 24,
        "axial_pos_embds": False,
        "max_position_embeddings": 8,
        "local_attn_chunk_length": 4,
        "lsh_attn_chunk_length": 4,
        "lsh_attention_probs_dropout_prob": 0.1,
        "num_buckets": 2,
    },
}


def transformers(count: int) -> Iterator[Sample]:
    """Each architecture in train mode, built from a configuration, with its dropout on."""
    library: Any = importlib.import_module("transformers")
    library.logging.set_verbosity_error()
    for name, settings in ARCHITECTURES.items():
        torch.manual_seed(0)
        config = library.AutoConfig.for_model(name, **TINY, **settings, use_cache=False)
        tokens = {"input_ids": torch.randint(1, 37, (2, 8))}
        if config.is_encoder_decoder:
            tokens["decoder_input_ids"] = torch.randint(1, 37, (2, 5))
        bound = Bound(library.AutoModel.from_config(config).train(), (), tokens)
        yield Sample(name, 0, bound, bound.inputs)


SOURCES = {"module_db": module_db, "op_db": op_db, "transformers": transformers}
