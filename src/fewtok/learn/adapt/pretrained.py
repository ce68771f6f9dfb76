"""A causal language model of transformers: loading it, running its frozen parts, resizing and saving it."""

import math
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from fewtok.learn.device import has_bfloat16, mixed_precision
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.json_files import read_json
from fewtok.runtime.messages import reason_of
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer.backends.hub import could_be_hub_name, hub_file

CONFIG, GENERATION_CONFIG = "config.json", "generation_config.json"
WEIGHTS, WEIGHTS_INDEX = "model.safetensors", "model.safetensors.index.json"

_NAMES_IDS = re.compile(r"_token_(ids?|index)$|suppress_tokens$|^bad_words_ids$")
_MAX_PADDING = 128


class Pretrained:
    """The model is frozen. It computes in float32, unless it is stored in bfloat16 and a GPU has that."""

    def __init__(self, spec: StrPath, device: torch.device) -> None:
        self.name, self.device = str(spec), device
        self.model = _load(self.name).eval().requires_grad_(False)
        self._stored = {name: weight.dtype for name, weight in self.model.named_parameters()}
        for weight in self.model.parameters():  # not `model.to`, which would round the rotary buffers too
            stays = weight.dtype == torch.bfloat16 and has_bfloat16(device)
            weight.data = weight.data.to(device, weight.dtype if stays else torch.float32)
        self.model.to(device)
        config = self.model.config.get_text_config()
        self.context: int = getattr(config, "max_position_embeddings", None) or 1 << 20
        self._logit_cap = getattr(config, "final_logit_softcapping", None)  # Gemma 2's
        scale, divisor = (getattr(config, name, None) or 1 for name in ("logit_scale", "logits_scaling"))
        self._logit_scale = scale / divisor  # Cohere's, and Granite's
        ids = torch.arange(100, 108, device=device) % len(self.embeddings)
        self.embedding_scale = float(self.embed(ids).norm() / self.embeddings[ids].float().norm())  # Gemma's
        self._check_parts(ids[None])

    @property
    def embeddings(self) -> Tensor:
        return self.model.get_input_embeddings().weight

    @property
    def head(self) -> Tensor:
        return self.model.get_output_embeddings().weight

    @property
    def is_tied(self) -> bool:
        return self.embeddings is self.head

    def embed(self, ids: Tensor) -> Tensor:
        return self.model.get_input_embeddings()(ids).float()

    def hidden_states(self, embedded: Tensor) -> Tensor:
        """What the head reads, for [sequences, positions, width] inputs, with a row for each position."""
        with mixed_precision(self.device):
            result = self.model.base_model(inputs_embeds=embedded.to(self.embeddings.dtype), use_cache=False)
        return result.last_hidden_state.flatten(0, 1).float() * self._logit_scale

    def reply_states(self, prompts: list[list[int]], tokens: int, size: int) -> Tensor:
        """What the head reads while the model adds `tokens` to each prompt, among the first `size` ids."""
        states = [self.head.new_zeros(0, self.head.shape[1])]
        if prompts:
            tokens = min(tokens, self.context // 2)
            rows = [torch.tensor(ids[tokens - self.context :], device=self.device) for ids in prompts]
            ids = pad_sequence(rows, batch_first=True, padding_value=-1, padding_side="left")
            head, barred = self.model.get_output_embeddings(), [*range(size, len(self.head))]
            with (
                without_generation_settings(self.model),
                head.register_forward_pre_hook(lambda _, inputs: states.append(inputs[0][:, -1])),
            ):
                self.model.generate(
                    ids.clamp(min=0),
                    attention_mask=(ids >= 0).long(),
                    max_new_tokens=tokens,
                    suppress_tokens=barred,
                )
        return torch.cat(states).float() * self._logit_scale

    def logits(self, hidden: Tensor, ids: Tensor | slice) -> Tensor:
        return self.finished((hidden.to(self.head.dtype) @ self.head[ids].T).float(), ids)

    def finished(self, products: Tensor, ids: Tensor | slice) -> Tensor:
        """The logits of `ids`, from the products of hidden states and head rows."""
        if (bias := self.model.get_output_embeddings().bias) is not None:
            products = products + bias[ids]
        return self._logit_cap * torch.tanh(products / self._logit_cap) if self._logit_cap else products

    def _check_parts(self, ids: Tensor) -> None:
        """Training runs the parts one by one. They must give the model's logits, and not look ahead."""
        try:
            ours = self.logits(self.hidden_states(self.embed(ids[:, :4])), slice(None))
            theirs = self.model(ids).logits[0, :4].float()
            noise = 0.1 if has_bfloat16(self.device) else 0.001
            agree = (ours - theirs).square().mean().sqrt() <= noise * theirs.square().mean().sqrt()
        except (AttributeError, RuntimeError, TypeError, ValueError):
            agree = False
        if not agree:
            raise InputError(
                f"{self.name} is a {type(self.model).__name__}, which is not a causal decoder between an "
                "embedding table and a linear head. Give a model such as GPT-2, Llama, Qwen or Gemma."
            )

    def resize(self, old_ids: Ragged, base_size: int) -> None:
        """Each id gets the mean of the rows of its `old_ids`, so a token that was there keeps its row.

        An id that has none gets the mean of all rows. A table that was padded is padded again.
        """
        rows, size = len(self.embeddings), len(old_ids)
        if rows > base_size:
            multiple = math.gcd(rows, _MAX_PADDING)
            size = -(-size // multiple) * multiple
        old = self._tables()
        values = [_mean_rows(table, old_ids, size) for table in old]
        with _quiet():
            self.model.resize_token_embeddings(size, mean_resizing=False)
        self.model.requires_grad_(False)
        for table, value in zip(self._tables(), values, strict=True):
            table.copy_(value)
        lone = (old_ids.lengths == 1).nonzero()[0][::-1]
        new_ids = dict(zip(old_ids.values[old_ids.offsets[lone]].tolist(), lone.tolist(), strict=True))
        if any(old != new for old, new in new_ids.items()):
            for config in self.model.config, self.model.generation_config:
                for name, value in config.to_dict().items():
                    if _NAMES_IDS.search(name):
                        setattr(config, name, _renumbered(value, new_ids))

    def _tables(self) -> list[Tensor]:
        """The weights that have a row for each id. Tied ones come once."""
        layers = self.model.get_input_embeddings(), self.model.get_output_embeddings()
        return [*dict.fromkeys(weight for layer in layers for weight in layer.parameters())]

    def set_rows(self, table: Tensor, ids: Tensor, rows: Tensor) -> None:
        """They are rounded as they will be stored, so that what is scored is what is saved."""
        name = next(name for name, weight in self.model.named_parameters() if weight is table)
        table[ids] = rows.to(self._stored[name]).to(table.dtype)

    def as_stored(self) -> Any:
        """The model in its own types again, and trainable. This object is of no more use."""
        for name, weight in self.model.named_parameters():
            weight.data = weight.data.to(self._stored[name])
        return self.model.requires_grad_(True)


def _mean_rows(table: Tensor, old_ids: Ragged, size: int) -> Tensor:
    flat = table.reshape(len(table), -1)
    mean = flat.mean(0, keepdim=True)
    # Gemma 3's tokenizer has an id past its table.
    ids = torch.tensor(old_ids.values.astype("int64"), device=table.device).clamp(max=len(table))
    offsets = torch.tensor(old_ids.offsets.astype("int64"), device=table.device)
    sources, lengths = torch.cat([flat, mean]), offsets.diff()
    rows = functional.embedding_bag(ids, sources, offsets[:-1], mode="mean")
    rows[lengths == 0] = mean
    rows[lengths == 1] = sources[ids[offsets[:-1][lengths == 1]]]  # a sum would lose the sign of a zero
    return torch.cat([rows, mean.expand(size - len(rows), -1)]).reshape(size, *table.shape[1:])


def _renumbered(value: Any, new_ids: dict[int, int]) -> Any:
    """An id, a list of ids or a list of sequences, without those that a dropped token was in."""
    if not isinstance(value, list):
        return new_ids.get(value)
    rows = ((old, _renumbered(old, new_ids)) for old in value)
    return [new for old, new in rows if (len(new) == len(old) if isinstance(old, list) else new is not None)]


@contextmanager
def without_generation_settings(model: Any) -> Iterator[None]:
    settings, model.generation_config = model.generation_config, transformers.GenerationConfig()
    try:
        yield
    finally:
        model.generation_config = settings


def save_model(model: Any, folder: Path) -> None:
    # transformers loads generation settings that it refuses to save, such as a temperature without sampling.
    with without_generation_settings(model), _quiet():
        model.save_pretrained(folder)
    model.generation_config.to_json_file(folder / GENERATION_CONFIG)
    for file in folder.glob("*.safetensors"):  # they come readable by their owner alone
        shutil.copymode(folder / CONFIG, file)


def _load(spec: str) -> Any:
    folder = _folder_of(spec)
    if not ((folder / WEIGHTS).is_file() or (folder / WEIGHTS_INDEX).is_file()):
        raise InputError(
            f"{spec} has no {WEIGHTS}, and pickled weights are never loaded. Convert them with transformers: "
            "AutoModelForCausalLM.from_pretrained(...).save_pretrained(FOLDER)."
        )
    if (folder / GENERATION_CONFIG).is_file():  # transformers would drop a broken one without a word
        read_json(folder / GENERATION_CONFIG, "Mend it, or remove it.")
    safe = {"trust_remote_code": False, "local_files_only": True}
    try:
        with _quiet():
            config = transformers.AutoConfig.from_pretrained(folder, **safe)
            if getattr(config, "quantization_config", None):
                raise InputError(f"{spec} is quantized. Adapt the model that it was made from.")
            vars(config).pop("auto_map", None)  # it names code that the new folder will not have
            config._attn_implementation = None  # it can name a kernel on the Hub
            loaded: Any = transformers.AutoModelForCausalLM.from_pretrained(
                folder, config=config, dtype="auto", use_safetensors=True, output_loading_info=True, **safe
            )
    except InputError:
        raise
    except Exception as error:  # transformers, safetensors and torch each raise their own
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{spec} needs code of its own, which is never run. Give a model that transformers knows."
            ) from None
        raise InputError(
            f"transformers cannot load {spec} as a causal language model: {reason_of(error)}. "
            "Check that its files are whole, or give another model."
        ) from error
    model, found = loaded
    if missing := min(found["missing_keys"], default=None):
        raise InputError(f"{spec} lacks the weights {missing}. Give a whole causal language model.")
    if unused := min(found["unexpected_keys"], default=None):
        warn(
            f"{spec} holds weights that its language model does not use, such as {unused}. They are left out."
        )
    return model


def _folder_of(spec: str) -> Path:
    """Of a model on the Hub, only the settings and the safetensors files are fetched."""
    name = spec.removeprefix("hf:")
    if name == spec and (Path(spec).exists() or not could_be_hub_name(spec)):
        config = Path(spec, CONFIG)
    elif config := hub_file(name, CONFIG, extra="adapt"):  # type: ignore[assignment]
        hub_file(name, GENERATION_CONFIG)
        if (weights := hub_file(name, WEIGHTS, WEIGHTS_INDEX)) and weights.name == WEIGHTS_INDEX:
            for shard in sorted({*read_json(weights, "Give another model.")["weight_map"].values()}):
                hub_file(name, shard)
    if not (config and config.is_file()):
        raise InputError(
            f"{spec} has no {CONFIG}. Give a model's folder, or its name on the Hugging Face Hub."
        )
    return config.parent


@contextmanager
def _quiet() -> Iterator[None]:
    """Without transformers' own progress bars and advice."""
    logging = transformers.logging
    level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()
