"""What an evaluation found, as plain data."""

from dataclasses import asdict, dataclass

from fewtok.learn.evaluation import wording
from fewtok.measure.metric import Metric, Record
from fewtok.runtime.messages import short_names
from fewtok.runtime.storage import StrPath


@dataclass(frozen=True)
class Evaluation:
    test_bytes: int
    test_sampled: bool
    unigram_bits_per_byte: float
    budget: str
    device: str
    settings: Record
    cases: dict[str, int]
    models: list[Record]  # the first is the baseline
    unit: str = "byte"  # or "base" or "symbol"

    def __repr__(self) -> str:
        rows = ("{name} {bits_per_byte:.4f}".format(**model) for model in self.models)
        return f"<Evaluation, in bits per byte: {'; '.join(rows)}>"

    def to_json(self) -> Record:
        return asdict(self)

    def finding(self) -> str:
        return wording.finding(self)

    def save_report(self, path: StrPath, *, overwrite: bool = False) -> None:
        from fewtok.learn.evaluation.report import page_of

        page_of(self).save(path, overwrite=overwrite)

    @property
    def labels(self) -> dict[str, str]:
        return short_names([model["name"] for model in self.models])

    @property
    def budget_name(self) -> str:
        return {"bytes": "equal bytes", "flops": "equal FLOPs"}[self.budget]

    def measured(self, figures: tuple[Metric, ...]) -> list[Metric]:
        return [f for f in figures if f.key in self.cases or any(f.of(m) is not None for m in self.models)]
