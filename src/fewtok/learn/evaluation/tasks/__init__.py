"""Checks of a trained model beyond bits per byte. Every model gets the same cases."""

from typing import Protocol

from fewtok.learn.evaluation.tasks.base import Task
from fewtok.learn.evaluation.tasks.cost import Cost
from fewtok.learn.evaluation.tasks.next_word import NextWord
from fewtok.learn.evaluation.tasks.numbers import Numbers
from fewtok.learn.evaluation.tasks.typos import Typos
from fewtok.learn.passages import Passages
from fewtok.measure.metric import Metric

__all__ = ["TASKS", "Task"]


class _TaskClass(Protocol):
    @property
    def figures(self) -> tuple[Metric, ...]: ...

    def __call__(self, held_out: Passages, train: Passages) -> Task: ...


TASKS: dict[str, _TaskClass] = {
    "next-word": NextWord,
    "numbers": Numbers,
    "typos": Typos,
    "cost": Cost,
}
