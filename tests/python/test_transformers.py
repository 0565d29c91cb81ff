"""Causal language models of the transformers package, tiny and with random weights, keep their promises."""

import gradgate
import pytest
import torch
import transformers

SIZES = {"vocab_size": 19, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
GATED = {"intermediate_size": 24, "num_key_value_heads": 1}
MODELS = {
    "gpt2": {},
    "gpt_neox": {"intermediate_size": 24},
    "llama": GATED,
    "mistral": GATED | {"sliding_window": 3},
    "qwen3": GATED | {"head_dim": 8},
}


def logits(model, tokens, real):
    return model(tokens, attention_mask=real, use_cache=False).logits


def step(model, tokens, real, state):
    cache, seen = state or (None, real[:, :0])
    seen = torch.cat([seen, real], 1)
    out = model(tokens, attention_mask=seen, past_key_values=cache, use_cache=True)
    return out.logits, (out.past_key_values, seen)


def check(name, forward, contracts):
    def case():
        config = transformers.AutoConfig.for_model(
            name, **SIZES, **MODELS[name], bos_token_id=0, eos_token_id=0
        )
        tokens, real = torch.randint(19, (2, 6)), torch.arange(6) >= torch.tensor([[0], [2]])
        model = gradgate.layer(transformers.AutoModelForCausalLM.from_config(config), tokens, real)
        return (
            model.forward(forward)
            .axes("batch time, batch time -> batch time _")
            .causal()
            .padding(1)
            .incremental(step)
        )

    return gradgate.Checker(contracts=contracts).check(case)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_passes_on_a_batch_that_is_padded_on_the_left(name):
    report = check(name, logits, "batch,causality,padding,incremental")
    assert [result.status for result in report.results] == ["pass"] * 4, str(report)


def test_without_its_mask_it_leaks_in_its_first_attention():
    report = check("llama", lambda model, tokens, real: logits(model, tokens, None), "padding")
    assert report["padding"].findings[0].stage.startswith("model.layers.0.self_attn"), str(report)
