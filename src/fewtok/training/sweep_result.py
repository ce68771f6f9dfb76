"""The result of a sweep, as plain data."""

from dataclasses import asdict, dataclass

from fewtok.measure.flops import Model
from fewtok.measure.metric import Record
from fewtok.runtime.storage import StrPath


@dataclass(frozen=True)
class Sweep:
    """The fields are the keys of `fewtok sweep --json`; docs/training.md describes them."""

    corpus: Record
    sizes: list[Record]  # rising
    model: Model | None
    optimal_size: int | None  # of those tried, the one with the fewest FLOPs
    seconds: float

    @classmethod
    def of(cls, corpus: Record, rows: list[Record], model: Model | None, seconds: float) -> "Sweep":
        rows = [row | {"bytes_per_token": corpus["bytes"] / row["tokens"]} for row in rows]
        if model is None:
            rows = [row | {"flops_per_byte": None, "extra_flops_percent": None} for row in rows]
            return cls(corpus, rows, None, None, seconds)
        # A large vocabulary fits its training text too well, so held-out text decides where there is any.
        flops = [model.flops_per_token(row["vocab_size"]) / _bytes_per_token(row) for row in rows]
        for row, cost in zip(rows, flops, strict=True):
            row |= {"flops_per_byte": cost, "extra_flops_percent": 100 * (cost / min(flops) - 1)}
        return cls(corpus, rows, model, rows[flops.index(min(flops))]["size"], seconds)

    def __getitem__(self, size: int) -> Record:
        """The figures of the tokenizer of this size."""
        return {row["size"]: row for row in self.sizes}[size]

    @property
    def has_holdout(self) -> bool:
        return self.sizes[0]["holdout"] is not None

    def to_json(self) -> Record:
        return asdict(self)

    def __repr__(self) -> str:
        return (
            "<Sweep: "
            + "; ".join("{size:,} ids, {tokens:,} tokens".format(**row) for row in self.sizes)
            + ">"
        )

    def save_report(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the report, one HTML file that needs no network."""
        from fewtok.training.sweep_report import sweep_page

        sweep_page(self).save(path, overwrite=overwrite)


def _bytes_per_token(row: Record) -> float:
    return (row["holdout"] or row)["bytes_per_token"]
