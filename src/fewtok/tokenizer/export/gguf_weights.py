"""The settings and tensors of a Llama, Qwen2 or Qwen3 model of `transformers`, as llama.cpp wants them.

Tensors are mapped from their files and pass through one at a time, in the precision that they have.
"""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import numpy as np
from gguf import MODEL_ARCH, GGMLQuantizationType, get_tensor_name_map, quants
from gguf.utility import LocalTensor, SafetensorsLocal

from fewtok.options import listing
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import convert, validating
from fewtok.runtime.messages import shown
from fewtok.runtime.storage import StrPath, path_or_url
from fewtok.tokenizer import transformers_files as hf

_ARCHITECTURES = {"llama": MODEL_ARCH.LLAMA, "qwen2": MODEL_ARCH.QWEN2, "qwen3": MODEL_ARCH.QWEN3}
_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_TYPES = {name: GGMLQuantizationType[name] for name in ("F32", "F16", "BF16")}
_SAVE_AGAIN = "Save the model again with `save_pretrained`."

_Size = Annotated[int, msgspec.Meta(ge=1, le=1 << 24)]
_Positive = Annotated[float, msgspec.Meta(gt=0)]


class _Rope(msgspec.Struct):
    rope_type: str | None = None
    type: str = "default"  # its older name
    rope_theta: _Positive | None = None
    factor: _Positive = 1.0
    low_freq_factor: _Positive = 1.0
    high_freq_factor: _Positive = 4.0
    original_max_position_embeddings: _Size = 8192


class _Config(msgspec.Struct):
    vocab_size: _Size
    hidden_size: _Size
    intermediate_size: _Size
    num_hidden_layers: Annotated[int, msgspec.Meta(ge=1, le=512)]
    num_attention_heads: _Size
    max_position_embeddings: _Size
    num_key_value_heads: _Size | None = None
    head_dim: _Size | None = None
    rms_norm_eps: float = 1e-6
    hidden_act: str = "silu"
    tie_word_embeddings: bool = False
    use_sliding_window: bool = False
    rope_parameters: _Rope | None = None
    rope_scaling: _Rope | None = None  # this and the next are of transformers 4
    rope_theta: _Positive = 10_000.0


class _Index(msgspec.Struct):
    weight_map: dict[str, str]


class Weights:
    """Iterating gives the bytes of each tensor, in the order in which `describe` lists them."""

    def __init__(self, folder: StrPath) -> None:
        self._folder, files = path_or_url(folder), hf.files_in(folder)
        given = hf.read_object(files, hf.MODEL_CONFIG)
        self.architecture = str(given.get("model_type"))
        if self.architecture not in _ARCHITECTURES:
            raise self._unsupported(f"a model of the type {shown(self.architecture)}")
        with validating(f"{self._folder}/{hf.MODEL_CONFIG}", _SAVE_AGAIN):
            config = self._config = convert(given, _Config)
        self.vocab_size = config.vocab_size
        self._head_size = config.head_dim or config.hidden_size // config.num_attention_heads
        self._rope = config.rope_parameters or config.rope_scaling or _Rope()
        self._rope_base = self._rope.rope_theta or config.rope_theta
        self._scaling = self._rope.rope_type or self._rope.type
        if self._scaling != "default" and (self._scaling, self.architecture) != ("llama3", "llama"):
            raise self._unsupported(f"the RoPE type {shown(self._scaling)}")
        if config.hidden_act != "silu":
            raise self._unsupported(f"the activation {shown(config.hidden_act)}")
        if config.use_sliding_window:
            raise self._unsupported("a sliding window")
        self._tensors = self._renamed(self._stored(files))

    def __len__(self) -> int:
        return len(self._tensors) + (self._scaling == "llama3")

    def __iter__(self) -> Iterator[Array]:
        for name, tensor in self._tensors.items():
            with validating(tensor.data_range.filename, _SAVE_AGAIN):
                yield self._converted(name, tensor)
        if self._scaling == "llama3":
            yield self._rope_factors()

    def describe(self, writer: Any) -> None:
        config = self._config
        writer.add_vocab_size(config.vocab_size)
        writer.add_context_length(config.max_position_embeddings)
        writer.add_embedding_length(config.hidden_size)
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_block_count(config.num_hidden_layers)
        writer.add_head_count(config.num_attention_heads)
        writer.add_head_count_kv(config.num_key_value_heads or config.num_attention_heads)
        writer.add_key_length(self._head_size)
        writer.add_value_length(self._head_size)
        writer.add_rope_dimension_count(self._head_size)
        writer.add_rope_freq_base(self._rope_base)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        for name, tensor in self._tensors.items():
            is_matrix = len(tensor.shape) > 1
            size = tensor.data_range.size if is_matrix else 4 * int(np.prod(tensor.shape))
            writer.add_tensor_info(
                name, tensor.shape, None, size, _TYPES[tensor.dtype if is_matrix else "F32"]
            )
        if self._scaling == "llama3":
            factors = self._rope_factors()
            writer.add_tensor_info("rope_freqs.weight", factors.shape, factors.dtype, factors.nbytes)

    def _stored(self, files: hf.Files) -> dict[str, LocalTensor]:
        names = [_WEIGHTS]
        tensors: dict[str, LocalTensor] = {}
        if not files(_WEIGHTS) and files(_INDEX):
            with validating(f"{self._folder}/{_INDEX}", _SAVE_AGAIN):
                names = sorted({*convert(hf.read_object(files, _INDEX), _Index).weight_map.values()})
        for name in names:
            if not (path := files(name)):
                raise InputError(f"{self._folder}/{name} is missing. {_SAVE_AGAIN}")
            with validating(path, _SAVE_AGAIN):
                tensors |= SafetensorsLocal(path).tensors
        return tensors

    def _renamed(self, stored: dict[str, LocalTensor]) -> dict[str, LocalTensor]:
        names = get_tensor_name_map(_ARCHITECTURES[self.architecture], self._config.num_hidden_layers)
        tensors = {}
        for name, tensor in stored.items():
            if name.endswith(".inv_freq") or (name == "lm_head.weight" and self._config.tie_word_embeddings):
                continue
            theirs = names.get_name(name, try_suffixes=(".weight", ".bias"))
            if theirs is None or tensor.dtype not in _TYPES:
                raise self._unsupported(f"the tensor {shown(name)} in {shown(tensor.dtype)}")
            tensors[theirs] = tensor
        if "output.weight" not in tensors and not self._config.tie_word_embeddings:
            raise InputError(
                f"{self._folder} has no lm_head. Save the model that has it, the one ForCausalLM."
            )
        return tensors

    def _converted(self, name: str, tensor: LocalTensor) -> Array:
        rows: Array = np.asarray(tensor.mmap_bytes()).reshape(tensor.shape[0], -1)
        if self.architecture == "llama" and (".attn_q." in name or ".attn_k." in name):
            # RoPE pairs the two halves of a head in transformers, and neighbouring rows in llama.cpp.
            rows = rows.reshape(-1, 2, self._head_size // 2, rows.shape[1]).swapaxes(1, 2)
        values = rows.ravel()
        return values if len(tensor.shape) > 1 else quants.dequantize(values, _TYPES[tensor.dtype])

    def _rope_factors(self) -> Array:
        """What Llama 3.1 divides each frequency by: `factor` for the slow ones, 1 for the fast ones."""
        rope = self._rope
        frequencies = self._rope_base ** -(np.arange(0, self._head_size, 2) / self._head_size)
        turns = rope.original_max_position_embeddings * frequencies / (2 * np.pi)
        kept = np.interp(turns, [rope.low_freq_factor, rope.high_freq_factor], [0, 1])
        return (1 / (kept + (1 - kept) / rope.factor)).astype(np.float32)

    def _unsupported(self, what: str) -> InputError:
        return InputError(
            f"{self._folder} has {what}. fewtok converts unquantized models of the types "
            f"{listing(tuple(_ARCHITECTURES))}. Use llama.cpp's convert_hf_to_gguf.py instead."
        )
