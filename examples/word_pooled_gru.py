"""The word encoder and decoder around a core of your own: here, a GRU.

    python examples/word_pooled_gru.py README.md docs

Any causal module from [texts, positions, width] to the same shape can stand in for the GRU.
"""

import argparse
import math
import random

import torch
from torch import nn

from fewtok.corpus import Corpus
from fewtok.learn import WordDecoder, WordEncoder, Words


class PooledGRU(nn.Module):
    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.encoder, self.decoder = WordEncoder(width), WordDecoder(width)
        self.core = nn.GRU(width, width, batch_first=True)

    def forward(self, texts: list[str]) -> torch.Tensor:
        """Bits per byte."""
        words = Words.of(texts)
        states, _ = self.core(self.encoder(words))
        return self.decoder(states, words) / words.size / math.log(2)

    @torch.no_grad()
    def write(self, prompt: str, count: int) -> str:
        """The last word of the prompt may be unfinished, so the decoder starts from it."""
        words = Words.of(prompt)
        states, hidden = self.core(self.encoder(words))
        begun, text = words.last, words.ids.values[: words.ids.offsets[-2]].tolist()
        for _ in range(count):
            word = self.decoder.spell(states[:, -1:], draw, begun)
            text += word.values.tolist()
            (states, hidden), begun = self.core(self.encoder.pool(word), hidden), None
        return bytes(text).decode(errors="replace")


def draw(logits: torch.Tensor) -> torch.Tensor:
    return torch.distributions.Categorical(logits=logits / 0.7).sample()


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a word-pooled GRU on some text.")
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("--steps", type=int, default=300)
    arguments = parser.parse_args()
    texts = [document.text for document in Corpus(arguments.inputs).documents()]
    passages = [text[start : start + 128] for text in texts for start in range(0, len(text), 128)]

    torch.manual_seed(0)
    model, chance = PooledGRU(), random.Random(0)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    for step in range(1, arguments.steps + 1):
        bits = model(chance.choices(passages, k=16))
        bits.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % 50 == 0 or step in (1, arguments.steps):
            print(f"step {step}: {bits.item():.2f} bits per byte")
    print(ascii(model.write("The", 20)))


if __name__ == "__main__":
    main()
