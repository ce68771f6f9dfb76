"""A model's hyperparameters, and their presets."""

import math
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from fewtok.runtime.errors import InputError
from fewtok.runtime.validation import check_integer, check_known

MAX_CHARACTER_BYTES, MAX_WORD_BYTES = 4, 16  # bytes

# Generous for one device, and low enough that a typing mistake is refused and not allocated.
_MAX = {"depth": 128, "width": 16_384, "context": 1 << 17, "seeds": 100, "batch_bytes": 1 << 28}
_MIN = {"context": 32, "head_size": 4}


def check_seed(seed: int) -> int:
    return check_integer("--seed", seed, 0, 2**32)


@dataclass(frozen=True)
class ModelSettings:
    """Lengths are in bytes of text, so that they mean the same under every tokenizer."""

    depth: int
    width: int
    head_size: int
    context: int
    batch_bytes: int
    pass_bytes: int  # the most that goes through the model at once; larger batches accumulate gradients
    train_bytes: int
    validation_bytes: int  # set aside from the training text, for the curves and the choice of a rate
    test_bytes: int  # a larger held-out corpus is sampled
    learning_rates: tuple[float, ...]
    seeds: int

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self) if field.type is int):
            option = "--context-bytes" if name == "context" else "--" + name.replace("_", "-")
            value = check_integer(option, getattr(self, name), _MIN.get(name, 1), _MAX.get(name, 10**13))
            object.__setattr__(self, name, value)
        if self.head_size % 4 or self.width % self.head_size:
            raise InputError(
                f"--width {self.width} does not divide into heads of {self.head_size}. "
                "Give a multiple of the head size, which is itself a multiple of 4."
            )
        if self.batch_bytes < self.context:
            raise InputError(
                f"--batch-bytes {self.batch_bytes:,} cannot hold --context-bytes {self.context:,}. "
                "Raise the first or lower the second."
            )
        object.__setattr__(self, "learning_rates", tuple(dict.fromkeys(self.learning_rates)))
        if not self.learning_rates or not all(0 < rate < 1 for rate in self.learning_rates):
            raise InputError(f"--lr is {list(self.learning_rates)}; give rates above 0 and below 1.")

    @classmethod
    def of(cls, preset: "str | ModelSettings" = "tiny", **changes: Any) -> "ModelSettings":
        """A preset with some fields changed. A change to None is no change."""
        if isinstance(preset, str):
            check_known(preset, PRESETS, "--preset")
            preset = PRESETS[preset]
        return replace(preset, **{name: value for name, value in changes.items() if value is not None})

    def steps_for(self, size: float) -> int:
        return max(1, math.floor(size / self.batch_bytes + 0.5))


@dataclass(frozen=True)
class Pooling:
    """The word-pooled model's encoder and decoder. A depth of None is a quarter of the core's."""

    units: str = "bytes"
    vectors: int = 1
    encoder_depth: int | None = None
    decoder_depth: int | None = None
    width: str = "half"
    longest: int = MAX_WORD_BYTES

    def __post_init__(self) -> None:
        for name, allowed in ("units", ("bytes", "characters")), ("width", ("half", "full")):
            if getattr(self, name) not in allowed:
                raise InputError(f"{name} is {getattr(self, name)!r}; give {' or '.join(allowed)}.")
        limits = {"vectors": (1, 16), "longest": (MAX_CHARACTER_BYTES, 256)}
        limits |= {
            name: (1, 32) for name in ("encoder_depth", "decoder_depth") if getattr(self, name) is not None
        }
        for name, (least, most) in limits.items():
            object.__setattr__(self, name, check_integer(name, getattr(self, name), least, most))

    @classmethod
    def of(cls, options: "str | Pooling") -> "Pooling":
        """From text such as `paper,units=characters` or `vectors=2,longest=24`."""
        if isinstance(options, Pooling):
            return options
        values = asdict(cls())
        for option in filter(None, map(str.strip, options.split(","))):
            name, _, value = option.partition("=")
            name = name.replace("-", "_")
            if option == "paper":
                values |= {"vectors": 4, "encoder_depth": 2, "decoder_depth": 2, "width": "full"}
            elif name in values:
                values[name] = int(value) if value.isdecimal() and len(value) < 10 else value
            else:
                raise InputError(
                    f"The word-pooled option {option!r} is unknown. "
                    f"Give paper, or NAME=VALUE for any of: {', '.join(values)}."
                )
        return cls(**values)


def _preset(
    depth: int, width: int, head_size: int, context: int, batch: int, train: float, rate: float, seeds: int
) -> ModelSettings:
    return ModelSettings(
        depth=depth,
        width=width,
        head_size=head_size,
        context=context,
        batch_bytes=batch,
        pass_bytes=16 * context,
        train_bytes=int(train),
        validation_bytes=int(min(train / 64, 2e6)),
        test_bytes=int(min(max(train / 8, 1e6), 5e7)),
        learning_rates=(rate,),
        seeds=seeds,
    )


# d12 and d24 have nanochat's shapes, and its context of 2,048 tokens at four bytes each.
PRESETS = {
    "tiny": _preset(4, 128, 32, context=256, batch=2 << 10, train=6e5, rate=1e-3, seeds=1),
    "small": _preset(4, 192, 32, context=512, batch=8 << 10, train=8e6, rate=1e-3, seeds=3),
    "d8": _preset(8, 512, 64, context=2048, batch=256 << 10, train=1e9, rate=8e-4, seeds=3),
    "d12": _preset(12, 768, 128, context=8192, batch=2 << 20, train=6e9, rate=6e-4, seeds=3),
    "d24": _preset(24, 1536, 128, context=8192, batch=4 << 20, train=3.5e10, rate=4e-4, seeds=3),
}
