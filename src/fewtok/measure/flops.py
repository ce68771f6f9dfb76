"""Training FLOPs per token of a decoder-only transformer, by the size of its vocabulary."""

from dataclasses import dataclass

from fewtok.runtime.errors import InputError

WIDTH_PER_LAYER = 128
DEFAULT_CONTEXT = 2048
_MAX_SIZE = 1 << 24

FORMULA = "tokens × 6 × width × (12 × depth × width + depth × context + vocabulary size)"
IGNORED = (
    "It counts the arithmetic to train on the same text once. It ignores what the model learns from it, "
    "the memory of the embeddings, norms and softmax, and how well the hardware runs each shape."
)


@dataclass(frozen=True)
class Model:
    width: int
    depth: int
    context: int

    @classmethod
    def of(cls, width: int | None, depth: int | None, context: int | None) -> "Model | None":
        for flag, value in (("--width", width), ("--depth", depth), ("--context", context)):
            if value is not None and not (hasattr(value, "__index__") and 1 <= value <= _MAX_SIZE):
                raise InputError(f"{flag} is {value!r}; give a whole number from 1 to {_MAX_SIZE:,}.")
            if value is not None and width is None:
                raise InputError(f"{flag} describes a model. Give its --width too, such as --width 2048.")
        if width is None:
            return None
        depth = depth or max(1, round(width / WIDTH_PER_LAYER))
        return cls(int(width), int(depth), int(context or DEFAULT_CONTEXT))

    def __str__(self) -> str:
        return f"width {self.width:,}, depth {self.depth:,} and context {self.context:,}"

    def flops_per_token(self, vocab_size: int) -> int:
        """Forward and backward take 6 per weight; a layer has 12 width² weights, and the output layer a row
        per id. Causal attention sees half the context on average, in two products. Embedding is a look-up.
        """
        return 6 * self.width * (12 * self.depth * self.width + self.depth * self.context + vocab_size)
