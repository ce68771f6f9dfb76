"""Finding a tokenizer's file in a folder or on the Hugging Face Hub."""

import difflib
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import require
from fewtok.runtime.messages import reason_of

# In order of preference. Only these data files are ever fetched, so no code of a repository can run.
FILE_NAMES = ("tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model")

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@\S+)?", re.ASCII)
_FILE_SUFFIXES = {".json", ".model", ".tiktoken", ".spm", ".txt"}
_CONVERT = (
    "If it has only vocab.txt, or vocab.json and merges.txt, write a tokenizer.json with transformers: "
    "AutoTokenizer.from_pretrained(...).save_pretrained(FOLDER)."
)


class HubError(InputError):
    """The Hub did not say whether it has a file."""


def file_in_folder(folder: Path) -> Path:
    for name in FILE_NAMES:
        if (folder / name).is_file():
            return folder / name
    ranks = sorted(folder.glob("*.tiktoken"))
    if len(ranks) == 1:
        return ranks[0]
    raise InputError(
        f"{folder} holds no fewtok.json, {', '.join(FILE_NAMES)} or single .tiktoken file. "
        f"Name the tokenizer's file itself. {_CONVERT}"
    )


def could_be_hub_name(spec: str) -> bool:
    """False for what is plainly a mistyped path, which then costs no request."""
    owner, slash, _ = spec.partition("/")
    in_local_folder = bool(slash) and os.path.isdir(owner)  # noqa: PTH112 (Path.is_dir raises on long names)
    return bool(_HUB_NAME.fullmatch(spec)) and Path(spec).suffix not in _FILE_SUFFIXES and not in_local_folder


def file_on_hub(spec: str) -> Path:
    if path := hub_file(spec, *FILE_NAMES):
        return path
    raise InputError(
        f"{spec} is no file or folder here, and on the Hugging Face Hub it has none of "
        f"{', '.join(FILE_NAMES)}.{_suggestion(spec)} Check the spelling. {_CONVERT}"
    )


def hub_file(spec: str, *names: str, extra: str = "compare") -> Path | None:
    """The first of `names` that `owner/name[@revision]` has, fetched into the Hub client's own cache.

    Where the Hub is out of reach, that cache serves. A file is absent only if the Hub has said so.
    """
    purpose = f"{spec} is no file or folder.{_suggestion(spec)} A name on the Hub"
    hub = require("huggingface_hub", extra=extra, purpose=purpose)
    errors = require("huggingface_hub.errors", extra=extra, purpose="A Hub name")
    repository, _, revision = spec.partition("@")
    cache, found, absent = _HubCache(hub, repository, revision or None), None, []
    for name in names:
        try:
            if not cache.lacks(name):
                found = Path(hub.hf_hub_download(repository, name, revision=revision or None))
                break
        except errors.LocalEntryNotFoundError as error:
            # So the client reports any failure, and also the bare 404 of a mirror.
            if getattr(getattr(error.__cause__, "response", None), "status_code", None) != 404:
                what = f"could not be reached or refused its {name}, which is not in the cache"
                raise _not_found(spec, what, "the connection, or give a folder with its files") from error
            absent.append(name)
        except errors.EntryNotFoundError:
            continue
        except errors.GatedRepoError as error:
            raise HubError(
                f"{spec} is gated on the Hugging Face Hub. Accept its terms there, then set HF_TOKEN."
            ) from error
        except Exception as error:
            reason = reason_of(error)
            raise _not_found(spec, f"did not give it ({reason})", "set HF_TOKEN if it is private") from error
    cache.note_absent(absent)
    return found


def names_in(spec: str, folder: str) -> list[str]:
    """The files in a folder of a repository; none if the Hub does not list them, as in transformers."""
    hub = require("huggingface_hub", extra="compare", purpose="A Hub name")
    repository, _, revision = spec.partition("@")
    with suppress(Exception):
        return [file.path for file in hub.list_repo_tree(repository, folder, revision=revision or None)]
    return []


@dataclass(frozen=True)
class _HubCache:
    """The Hub client's local cache, at the commit that it last fetched from."""

    hub: ModuleType
    repository: str
    revision: str | None

    def lacks(self, name: str) -> bool:
        """Whether a file is known to be absent: by a 404, or by the list that later `hf download`s keep."""
        if self._look_up(name) is self.hub._CACHED_NO_EXIST:  # public, despite its name
            return True
        if not hasattr(self.hub, "get_cached_repo_tree"):
            return False
        with suppress(self.hub.errors.CachedRepoTreeNotFoundError):
            listed = self.hub.get_cached_repo_tree(self.repository, revision=self.revision)
            return all(file.path != name for file in listed)
        return False

    def note_absent(self, names: list[str]) -> None:
        """Mark files as absent, as the client does on the Hub's own 404, so the next run can be offline."""
        if names and (file := next((f for f in map(self._look_up, FILE_NAMES) if isinstance(f, str)), None)):
            snapshot = Path(file).parent
            for mark in (snapshot.parents[1] / ".no_exist" / snapshot.name / name for name in names):
                with suppress(OSError):
                    mark.parent.mkdir(parents=True, exist_ok=True)
                    mark.touch()

    def _look_up(self, name: str) -> object:
        return self.hub.try_to_load_from_cache(self.repository, name, revision=self.revision)


def no_such_path(spec: str) -> InputError:
    return InputError(
        f"{spec}: no such tokenizer file or folder.{_suggestion(spec)} "
        "Check the path, or write hf:OWNER/NAME for a tokenizer on the Hugging Face Hub."
    )


def _not_found(spec: str, what: str, remedy: str) -> HubError:
    return HubError(
        f"{spec} is no file or folder here, and the Hugging Face Hub {what}.{_suggestion(spec)} "
        f"Check the spelling, and {remedy}."
    )


def _suggestion(spec: str) -> str:
    path = Path(spec)
    try:
        close = difflib.get_close_matches(path.name, [entry.name for entry in path.parent.iterdir()], 1, 0.75)
    except (OSError, ValueError):
        return ""
    return f" Did you mean {path.parent / close[0]}?" if close else ""
