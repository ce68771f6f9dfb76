"""`fewtok.adapt`: new tokens for a pretrained model, with trained rows. Needs the `adapt` extra."""

from typing import TYPE_CHECKING

from fewtok.runtime.imports import lazy_exports, require

if TYPE_CHECKING:
    from fewtok.learn.adapt.result import Adapted
    from fewtok.learn.adapt.run import adapt
else:

    def __getattr__(name: str) -> object:
        for module in ("torch", "transformers") if name in __all__ else ():
            require(module, extra="adapt", purpose="Adapting a model")
        return lazy_exports(__name__, {"Adapted": "result", "adapt": "run"})(name)


__all__ = ["Adapted", "adapt"]
