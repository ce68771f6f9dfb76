"""Held-out text, and a model's tokens, bits per byte and speed on it."""

import math
import time
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from fewtok.corpus import Corpus
from fewtok.learn.adapt.pretrained import Pretrained, without_generation_settings
from fewtok.learn.models.text_segmentation import cut_passages, hash_rows
from fewtok.learn.passages import Passages, sample
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.tokenizer import Tokenizer

PASSAGE_BYTES = 800
MAX_HELD_OUT_BYTES = 2_000_000
TIMED_RUNS, TIMED_TOKENS = 3, 12

_WHOLE = 1 << 40  # as the length of a passage, it cuts no document


def read_documents(corpus: Corpus, size: int, what: str, avoid: Ragged | None = None) -> Ragged:
    """Up to about `size` bytes of distinct documents from all over a corpus, in the order of their hashes."""
    avoided: Array | None = None if avoid is None else np.sort(hash_rows(avoid))
    found = sample(corpus, _WHOLE, size, what=what, avoid=avoided)
    return found.texts(np.unique(found.keys, return_index=True)[1])


def hold_out(documents: Ragged, share: float, what: str) -> tuple[Ragged, Ragged]:
    """The text to train on, and the first `share` of the bytes. At most one document lies in both."""
    size = min(share * len(documents.values), MAX_HELD_OUT_BYTES)
    ends = cut_passages(documents, PASSAGE_BYTES).parts.offsets
    if (cut := ends[np.searchsorted(ends, size)]) == ends[-1]:
        raise InputError(f"The {what} text has only {cut:,} bytes. Give more, and better a megabyte.")
    values, offsets = documents.values, documents.offsets
    return (
        Ragged(values[cut:], np.append(0, offsets[offsets > cut] - cut)),
        Ragged(values[:cut], np.append(offsets[offsets < cut], cut)),
    )


def start_id(tokenizer: Tokenizer) -> int:
    """What came before a document in pre-training. A chat model's `bos` and `eos` may mark its turns."""
    for text in "<|endoftext|>", tokenizer.specials.bos, tokenizer.specials.eos:
        if text in tokenizer.special_ids:
            return tokenizer.special_ids[text]
    return tokenizer.encode("\n")[-1]


@dataclass(frozen=True)
class Score:
    """Tokens are counted on all `bytes` of the text, and bits on passages that hold `scored_bytes`."""

    bytes: int
    tokens: int
    scored_bytes: int
    bits_per_byte: float
    generated_bytes_per_second: float  # the tokens that the model writes a second, at this text's bytes each


def scores(
    base: Pretrained, tokenizer: Tokenizer, texts: dict[str, Ragged], size: int, title: str
) -> dict[str, Score]:
    """By the model's own forward pass and `generate`, on about `size` bytes of each text."""
    start, found = start_id(tokenizer), {}
    rate = _tokens_per_second(base, start)
    for name, documents in texts.items():
        parts = cut_passages(documents, min(PASSAGE_BYTES, base.context - 4)).parts  # 4 for added spaces
        keys = hash_rows(parts)
        order = np.argsort(keys, kind="stable")
        passages = Passages(parts, order, keys[order]).head(size).texts()
        nats = 0.0
        with progress.task(f"{title} on {name} text", len(passages)) as task, torch.no_grad():
            for number, row in enumerate(tokenizer.encode_batch(passages).tolist(), 1):
                ids = torch.tensor([start, *row], device=base.device)
                logits = base.model(ids[None, :-1], use_cache=False).logits[0].float()
                nats += functional.cross_entropy(logits, ids[1:], reduction="sum").item()
                bits = nats / math.log(2) / int(passages.offsets[number])
                task.update(number, f"{bits:.3f} bits per byte")
        total, tokens = len(documents.values), len(tokenizer.encode_batch(documents).values)
        found[name] = Score(total, tokens, len(passages.values), bits, rate * total / tokens)
    return found


def _tokens_per_second(base: Pretrained, start: int) -> float:
    """Of greedy decoding of one sequence, which the model's own settings neither stop nor slow."""
    model, prompt = base.model, torch.tensor([[start]], device=base.device)
    with without_generation_settings(model):
        rates, tokens = [], min(TIMED_TOKENS, base.context - 1)
        for _ in range(TIMED_RUNS):
            started = time.perf_counter()
            ids = model.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=tokens).cpu()
            rates.append((ids.shape[1] - 1) / (time.perf_counter() - started))
    return max(rates)
