"""QA-Token's two learning stages: a policy that picks merges, and the parameters of the merge score."""

from fewtok.runtime.imports import require

require("gymnasium", extra="lm", purpose="Tuning a tokenizer")
require("sb3_contrib", extra="lm", purpose="Tuning a tokenizer")

from fewtok.learn.tuning.environment import MergeEnv  # noqa: E402
from fewtok.learn.tuning.job import Tuned, tune  # noqa: E402
from fewtok.learn.tuning.learned import Learned  # noqa: E402
from fewtok.learn.tuning.problem import MergeProblem  # noqa: E402

__all__ = ["Learned", "MergeEnv", "MergeProblem", "Tuned", "tune"]
