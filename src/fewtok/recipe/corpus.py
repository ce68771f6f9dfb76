"""A recipe as the corpus of `train` and `verify`: its documents by group, and each group's share."""

from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from fewtok.corpus.groups import label_of
from fewtok.corpus.output_guard import sources_outside
from fewtok.corpus.toml_settings import blaming
from fewtok.domains.detection import find_domain
from fewtok.options import InputOptions
from fewtok.recipe.documents import grouped_documents, source_corpus
from fewtok.recipe.recipe import SourceRecipe, read_recipe
from fewtok.recipe.shares import planned_tokens
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer import Specials
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.chat_renderer import ChatRenderer, ChatText, unmarked
from fewtok.tokenizer.specials import special_pattern

TEXT, GROUP = "text", "source"  # the fields of a document

_BYTES_PER_TOKEN = 4  # for a group that has not been encoded


class Share(NamedTuple):
    """Of one group, under one tokenizer."""

    share: float  # of the tokens of all stages
    tokens: float  # in one epoch of it, as `mix` counts them


@dataclass
class _Group:
    source: SourceRecipe
    sizes: "array[int]" = field(default_factory=lambda: array("I"))  # of each document, in characters
    controls: int = 0  # ids that no text is encoded into: end tokens, and those of a chat template


class RecipeCorpus:
    """Each source's documents once, for `texts=`. Chats are rendered by the template of `specials`."""

    def __init__(
        self, path: StrPath, specials: Specials, given: InputOptions, output: StrPath | None
    ) -> None:
        if given.part(InputOptions) != InputOptions():
            raise InputError(
                "A recipe says how each source is read. Move --text-field, --format, --encoding and "
                "--on-error into its sources, as text_field, format, encoding and on_error."
            )
        self._recipe, self._specials = read_recipe(path), specials
        self._sources = [self._checked(source, output) for source in self._recipe.sources]
        self._groups: dict[str, _Group] = {}
        self.controls = Counter[str]()  # how often the chat template wrote each special token

    @property
    def has_groups(self) -> bool:
        return len(self._sources) > 1 or bool(self._sources[0].by)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        chats, groups, controls = (
            ChatRenderer.of_specials(self._specials),
            dict[str, _Group](),
            Counter[bytes](),
        )
        for source in self._sources:
            with blaming(self._place(source)):
                for name, document in grouped_documents(source, source_corpus(source, BYTES, chats)):
                    name, (text, written) = str(label_of(name)), self._rendered(document.text)
                    group = groups.get(name) or groups.setdefault(name, _Group(source))
                    controls.update(written)
                    group.sizes.append(len(text))
                    group.controls += 1 + len(written)
                    yield {**document.fields, TEXT: text, GROUP: name}
        self._groups, self.controls = groups, Counter({text.decode(): n for text, n in controls.items()})

    def shares(self, tokens: Mapping[str, int], counted: float) -> dict[str, Share]:
        """After a pass. `tokens` are those of the share `counted` of each group's text.

        A document's length in tokens, which a stage may limit, is estimated from its characters.
        """
        totals, lengths = [], []
        for name, group in self._groups.items():
            sizes = np.asarray(group.sizes, float)
            totals.append((tokens.get(name, 0) / counted or sizes.sum() / _BYTES_PER_TOKEN) + group.controls)
            lengths.append(sizes * totals[-1] / sizes.sum())
        planned = planned_tokens(self._recipe, [group.source for group in self._groups.values()], lengths)
        if not planned.any():
            raise InputError(f"{self._recipe.place}: no document has the lengths of any stage. Widen them.")
        return dict(zip(self._groups, map(Share, (planned / planned.sum()).tolist(), totals), strict=True))

    def _rendered(self, text: str) -> tuple[str, list[bytes]]:
        """With the special tokens that a chat template wrote in it."""
        if not isinstance(text, ChatText):
            return text, []
        chat, specials = text.rendered[0], self._specials.texts
        return unmarked(chat).decode(), special_pattern(specials).findall(chat) if specials else []

    def _checked(self, source: SourceRecipe, output: StrPath | None) -> SourceRecipe:
        with blaming(self._place(source)):
            files = sources_outside(source.files, output)
            if not source.template and (domain := find_domain(files, source.reading)) != "text":
                raise InputError(f"it holds {domain} data, and a recipe trains only on text. Give its files.")
        return replace(source, files=files)

    def _place(self, source: SourceRecipe) -> str:
        return f"{self._recipe.place}, source {source.name!r}"


def weighted_shares(shares: Mapping[str, Share], multipliers: Mapping[str, int]) -> dict[str, float]:
    """Each group's share of the tokens, when each of its documents counts as often as its multiplier says."""
    weighted = {name: multiplier * shares[name].tokens for name, multiplier in multipliers.items()}
    total = sum(weighted.values())
    return {name: float(tokens / total) for name, tokens in weighted.items()}
