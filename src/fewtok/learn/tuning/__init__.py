"""`fewtok tune`: QA-Token's two learning stages, a policy that picks merges and the merge score."""

from typing import TYPE_CHECKING

from fewtok.runtime.imports import lazy_exports

if TYPE_CHECKING:
    from fewtok.learn.tuning.environment import MergeEnv, MergeProblem
    from fewtok.learn.tuning.result import Learned
    from fewtok.learn.tuning.run import Tuned, tune
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            **dict.fromkeys(["MergeEnv", "MergeProblem"], "environment"),
            **dict.fromkeys(["Tuned", "tune"], "run"),
            "Learned": "result",
        },
        module="sb3_contrib",
        extra="lm",
        purpose="Tuning a tokenizer",
    )

__all__ = ["Learned", "MergeEnv", "MergeProblem", "Tuned", "tune"]
