"""Tiny random causal language models, each beside a tokenizer of `families`."""

import families
import torch
import transformers

_SHAPE = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 256}
_GATED = {"intermediate_size": 16, "num_key_value_heads": 2, "head_dim": 8}


def save_model(folder, kind="llama", family="smollm2", rows=None, dtype=torch.float32, **settings):
    tokenizer = transformers.AutoTokenizer.from_pretrained(families.save(family, folder))
    ids = {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("bos", "eos", "pad")}
    shape = _SHAPE if kind == "gpt2" else _SHAPE | _GATED
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=rows or len(tokenizer), initializer_range=0.3, **shape | ids | settings
    )
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).save_pretrained(folder)
    return folder
