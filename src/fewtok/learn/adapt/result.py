"""What `adapt` returns, and the model folder that it writes."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec

from fewtok.learn.adapt.pretrained import save_model
from fewtok.learn.adapt.scoring import Score
from fewtok.learn.adapt.training import History
from fewtok.runtime import storage
from fewtok.runtime.json_files import JsonFormat
from fewtok.runtime.outputs import FolderKind, atomic_folder
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer.folder import ID_MAP
from fewtok.tokenizer.folder import MANIFEST as TOKENIZER_MANIFEST
from fewtok.training.resize import Resized
from fewtok.training.resize.result import id_map

MANIFEST = "adaptation.json"
_FORMAT = JsonFormat("format", "fewtok-adaptation", 1, "Restore it from a copy.")


class _FileList(msgspec.Struct):
    files: list[str]


def _listed(folder: Path) -> list[str]:
    with storage.local_file(folder / MANIFEST) as file:
        return _FORMAT.read(file, _FileList).files


# transformers would take these for the new model's, and some before the files that it has.
_OTHER_MODELS = (
    "model*.safetensors*", "adapter_config.json", "added_tokens.json", "special_tokens_map.json",
    "vocab.json", "merges.txt", "tokenizer.model", "chat_template.jinja",
)  # fmt: skip
FOLDER = FolderKind(MANIFEST, _listed, _OTHER_MODELS)


@dataclass(frozen=True)
class Adapted:
    """`before` and `after` have the scores on "new" and on "ordinary" text."""

    model: Any  # of transformers
    extension: Resized  # its `old_ids` and `base_size` are the model's, whatever was dropped
    dropped: int
    retrained: list[int]  # the old ids whose rows changed, since new tokens took most of their uses
    history: History
    before: dict[str, Score]
    after: dict[str, Score]

    @property
    def added(self) -> int:
        return self.extension.tokenizer.vocab_size - self.extension.base_size + self.dropped

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write a folder for `AutoModelForCausalLM` and `AutoTokenizer`."""
        with atomic_folder(path, FOLDER, overwrite=overwrite) as folder:
            save_model(self.model, folder)
            ids = {ID_MAP: id_map(self.extension.old_ids, self.extension.base_size)}
            for name, content in (self.extension.files() | ids).items():
                # These two describe the sample that chose the tokens, which no file holds for `verify`.
                if name != TOKENIZER_MANIFEST and not name.startswith("certificate"):
                    (folder / name).parent.mkdir(exist_ok=True)
                    (folder / name).write_bytes(content)
            files = sorted(
                file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()
            )
            (folder / MANIFEST).write_bytes(msgspec.json.encode(_FORMAT.heading | {"files": files}))

    def to_json(self) -> dict[str, Any]:
        extension = self.extension
        return {
            "base": extension.base,
            "base_size": extension.base_size,
            "vocab_size": extension.tokenizer.vocab_size,
            "added": self.added,
            "dropped": self.dropped,
            "retrained": self.retrained,
            "gap_percent": extension.certificate.gap_percent,
            "notes": list(extension.notes),
            "training": asdict(self.history),
            **{
                when: {name: asdict(score) for name, score in scores.items()}
                for when, scores in (("before", self.before), ("after", self.after))
            },
        }

    def __repr__(self) -> str:
        before, after = self.before["new"], self.after["new"]
        return (
            f"<Adapted with {self.added:,} tokens: {before.tokens:,} tokens become {after.tokens:,}, "
            f"and {before.bits_per_byte:.3f} bits per byte {after.bits_per_byte:.3f}>"
        )
