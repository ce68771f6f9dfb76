"""`encode`: from documents to a folder of shards."""

import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fewtok.corpus import Corpus, ReadOptions, ReadStats, formats, listed
from fewtok.corpus.file_selection import TOKENIZER_MARK
from fewtok.corpus.messages import Remedies
from fewtok.corpus.output_manifests import CURATION, MIX, SHARDS, input_files
from fewtok.corpus.ranks import Rank
from fewtok.dataset.manifests import (
    ReadSettings,
    ShardSettings,
    ShardsManifest,
    ShardSplit,
    TokenizerIdentity,
)
from fewtok.dataset.options import EncodeOptions
from fewtok.dataset.shard_folder import check_output, open_folder
from fewtok.dataset.shard_formats import LAYOUTS, Layout, StageFiles, choose_width, layout_named
from fewtok.dataset.shard_writer import Encoded, NoDocuments, ShardWriter
from fewtok.dataset.splits import Split, ValidationFilter, find_splits, splits_of_rank
from fewtok.domains import corpus_for
from fewtok.options import takes
from fewtok.runtime import cluster, progress
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.storage import path_or_url, url_of
from fewtok.runtime.threads import Mapper, Workers, stream_beside
from fewtok.tokenizer.backends import AnyTokenizer, Kind, open_tokenizer
from fewtok.tokenizer.backends.auto import identity, pretrained_name
from fewtok.tokenizer.backends.document_encoder import DocumentEncoder
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.batch import insert_id

_OTHER_FOLDERS = {CURATION: "a curated corpus", MIX: "a mix", TOKENIZER_MARK: "a tokenizer"}


@dataclass(frozen=True)
class Shards:
    """What `encode` wrote. `tokens` counts end ids too, and each of `parts` has its own counts and files."""

    format: str
    id_bytes: int
    end_id: int
    vocab_size: int
    documents: int
    bytes: int
    tokens: int
    files: list[str]
    parts: list[dict[str, Any]]
    kept_shards: int  # from an earlier run
    encoder: str
    duplicates_of_held_out: int  # training documents that were left out
    advice: str  # shell lines that point the trainer at the shards, stage by stage
    folder: Path  # with a rank, its own inside the output

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "folder"}

    def __repr__(self) -> str:
        return f"<Shards for {self.format}: {self.tokens:,} tokens of {self.documents:,} documents>"


@dataclass(frozen=True)
class ShardEncoder:
    """A picklable function from a batch of documents to their ids as a shard holds them, end ids included."""

    encoder: DocumentEncoder
    end_id: int
    end_first: bool
    id_bytes: int
    unknown_ids: tuple[int, ...]

    def __call__(self, texts: Ragged) -> tuple[Ragged, int]:
        """The ids, and how many of them are the unknown token."""
        rows = self.encoder(texts)
        unknown = sum(int(np.count_nonzero(rows.values == token)) for token in self.unknown_ids)
        rows = Ragged(rows.values.astype(f"<u{self.id_bytes}", copy=False), rows.offsets)
        places = rows.offsets[:-1] if self.end_first else rows.offsets[1:]
        return insert_id(rows, places, self.end_id), unknown


@takes(EncodeOptions)
def encode(options: EncodeOptions) -> Shards:
    """Write the documents' ids, in order, as `megatron`, `datatrove`, `nanogpt` or `llmc` shards.

    A folder that `mix` wrote gives a folder of shards for each stage. The same call resumes a stopped one.
    `scheduler` is a Dask cluster to encode on. `rank` encodes one of `world_size` shares of the inputs into
    a folder inside `output`.
    """
    layout = layout_named(options.format)
    _shard_tokens(options, layout, 2)  # so that a wrong size is refused before any work
    remedies = Remedies(format="--input-format")
    formats.check_name(reading := options.part(ReadOptions, format=options.input_format, remedies=remedies))
    inputs, rank = listed(options.inputs), Rank.of(options.rank, options.world_size)
    folder = _output_folder(options, inputs, rank)
    with progress.shown(options.progress), cluster.connect(options.scheduler) as shared:
        tokenizer = open_tokenizer(options.tokenizer)
        splits = find_splits(inputs, listed(options.validation), layout, folder, tokenizer, reading)
        held = next(
            (split for split in splits if split.is_validation and not splits[0].is_deduplicated), None
        )
        listing = Rank.listing([source for split in splits for source in split.sources]) if rank else ""
        splits = splits_of_rank(splits, rank, options.texts) if rank else splits
        settings = _settings(options, layout, tokenizer, reading, splits)
        unknown = tuple(np.flatnonzero(tokenizer.vocabulary.kinds == Kind.UNKNOWN).tolist())
        encoder = DocumentEncoder(tokenizer, settings.end_id)
        to_ids = ShardEncoder(encoder, settings.end_id, layout.end_first, settings.id_bytes, unknown)

        def corpus_of(split: Split) -> Corpus:
            texts = options.texts if split is splits[0] else None
            return corpus_for(tokenizer.alphabet, split.sources, split.reading, texts=texts)

        validation = corpus_of(held) if held else None
        corpora = [validation if validation and s.is_validation else corpus_of(s) for s in splits]
        name, is_loadable = _metadata_name(options, settings)
        with (
            open_folder(folder, settings, options.overwrite) as target,
            nullcontext(shared) if shared else Workers(options.threads) as workers,
            ValidationFilter(validation, is_text=tokenizer.alphabet.is_bytes) as held_out,
        ):
            writers = [ShardWriter(target, split.name, split.stem, name) for split in splits]
            kept_shards = sum(len(writer.shards) for writer in writers)
            parts = [
                _write_split(writer, split.name, corpus, held_out, to_ids, workers)
                for writer, split, corpus in zip(writers, splits, corpora, strict=True)
            ]
            manifest = ShardsManifest(
                **msgspec.structs.asdict(settings),
                documents=sum(part.documents for part in parts),
                bytes=sum(part.bytes for part in parts),
                tokens=sum(part.tokens for part in parts),
                duplicates_of_held_out=sum(part.duplicates_of_held_out for part in parts),
                parts=parts,
                listing=listing or msgspec.UNSET,
            )
            target.finish(manifest)
    if rank:
        rank.check_neighbours(folder, SHARDS, listing, options.overwrite)
    summaries = [_summary(part, folder) for part in parts]
    return Shards(
        manifest.format,
        manifest.id_bytes,
        manifest.end_id,
        manifest.vocab_size,
        manifest.documents,
        manifest.bytes,
        manifest.tokens,
        files=[file for summary in summaries for file in summary["files"]],
        parts=summaries,
        kept_shards=kept_shards,
        encoder=encoder.runner,
        duplicates_of_held_out=manifest.duplicates_of_held_out,
        advice=_advice(manifest, splits, folder, name, is_loadable),
        folder=folder,
    )


def _output_folder(options: EncodeOptions, inputs: list[Any], rank: Rank | None) -> Path:
    if options.output is None:
        raise InputError("There is nowhere to write the shards. Give output=, the name of a folder.")
    folder = rank.output(options.output, inputs) if rank else Path(options.output)
    for marker, content in _OTHER_FOLDERS.items():
        if (folder / marker).is_file():
            raise InputError(f"{folder} holds {content}. Give the shards a folder of their own in -o.")
    check_output(folder, options.overwrite)
    return folder


def _settings(
    options: EncodeOptions, layout: Layout, tokenizer: AnyTokenizer, reading: ReadOptions, splits: list[Split]
) -> ShardSettings:
    end_id = find_end(tokenizer, options.eos)
    vocab_size = max(len(tokenizer.vocabulary.tokens), end_id + 1)
    id_bytes = choose_width(layout, vocab_size, options.id_bytes)
    return ShardSettings(
        format=layout.name,
        id_bytes=id_bytes,
        end_id=end_id,
        vocab_size=vocab_size,
        shard_tokens=_shard_tokens(options, layout, id_bytes),
        tokenizer=TokenizerIdentity(**identity(tokenizer)),
        reading=msgspec.convert(reading.to_json(), ReadSettings),
        sources={split.name: [(source.name, source.size) for source in split.sources] for split in splits},
    )


def _shard_tokens(options: EncodeOptions, layout: Layout, id_bytes: int) -> int:
    """A plain int, also for 1e8 or one of NumPy's."""
    size = layout.default_tokens if options.shard_size is None else options.shard_size
    if not 1 <= size <= (limit := layout.max_tokens(id_bytes)):
        has_low_limit = layout.max_bytes < 1 << 40
        reason = f", since its loader fails past {layout.max_bytes >> 30} GiB" if has_low_limit else ""
        raise InputError(
            f"--shard-size is {size:,}; give from 1 to {limit:,} tokens for {layout.name}{reason}."
        )
    return int(size)


def _metadata_name(options: EncodeOptions, settings: ShardSettings) -> tuple[str, bool]:
    """The tokenizer's name for datatrove's metadata, where | separates, and whether transformers loads it."""
    if (name := pretrained_name(options.tokenizer)) and name.isprintable() and "|" not in name:
        return name, True
    return " ".join(settings.tokenizer.name.replace("|", " ").split()), False


def _write_split(
    writer: ShardWriter,
    name: str,
    corpus: Corpus,
    held_out: ValidationFilter,
    to_ids: ShardEncoder,
    workers: Mapper,
) -> ShardSplit:
    if kept := len(writer.shards):
        progress.note(f"{name}: keeping {kept:,} of an earlier run's shards, if their text is unchanged")
    left_out = ReadStats()
    with progress.task(f"Encoding {name}", corpus.size) as task:
        batches = _with_progress(held_out.batches(corpus, left_out), corpus, task)
        try:
            writer.write(_encoded(writer.skip_written(batches), to_ids, workers))
        except NoDocuments:
            if not left_out.documents:
                raise
            raise InputError(
                f"All {left_out.documents:,} documents of the {name} input are in the validation set "
                "too, and are kept out of training. Give --validation other documents."
            ) from None
    read = corpus.stats
    written = replace(read, documents=read.documents - left_out.documents, bytes=read.bytes - left_out.bytes)
    return ShardSplit(
        name=name,
        **written.to_json(),
        tokens=sum(shard.tokens for shard in writer.shards),
        duplicates_of_held_out=left_out.documents,
        inputs=input_files(corpus.manifest()),
        shards=[shard.in_manifest() for shard in writer.shards],
        files=[file for shard in writer.shards for file in shard.files],
    )


def _with_progress(batches: Iterable[Ragged], corpus: Corpus, task: progress.Task) -> Iterator[Ragged]:
    for batch in batches:
        task.update(corpus.position, f"{corpus.stats.bytes:,} bytes")
        yield batch


def _encoded(batches: Iterator[Ragged], to_ids: ShardEncoder, workers: Mapper) -> Iterator[Encoded]:
    unknown = 0
    for texts, (ids, more) in stream_beside(workers, to_ids, ((batch, batch) for batch in batches)):
        unknown += more
        yield Encoded(texts, ids)
    if unknown:
        warn(
            f"{to_ids.encoder.tokenizer.name} gave {unknown:,} unknown tokens, whose text is lost. "
            "A byte-level tokenizer gives none."
        )


def _summary(part: ShardSplit, folder: Path) -> dict[str, Any]:
    counts = {k: v for k, v in msgspec.structs.asdict(part).items() if k not in ("inputs", "shards", "files")}
    return counts | {"files": [path_or_url(folder / file.name) for file in part.files]}


def _advice(
    manifest: ShardsManifest, splits: list[Split], folder: Path, tokenizer_name: str, is_loadable: bool
) -> str:
    layout = LAYOUTS[manifest.format]
    files = {
        part.name: {folder / file.name: file.size for file in part.files if file.name.endswith(layout.suffix)}
        for part in manifest.parts
    }
    validation = next((files[split.name] for split in splits if split.is_validation), {})
    stages = [split.name for split in splits if not split.is_validation]
    lines = []
    if url_of(folder) and not layout.reads_urls:
        lines.append("# copy the shards to a disk, and give that folder in place of the URL")
    for name in stages:
        if len(stages) > 1:
            lines.append(f"# stage {name}")
        lines += layout.advice(
            StageFiles(
                files[name], validation, manifest.id_bytes, manifest.vocab_size, tokenizer_name, is_loadable
            )
        )
    return "\n".join(lines)


def find_end(tokenizer: AnyTokenizer, wanted: str | int | None) -> int:
    """The id that `wanted` names by number or spelling, or else the tokenizer's own end token.

    The number just past the vocabulary adds an id.
    """
    if wanted is None:
        if (end := tokenizer.end_id()) is not None:
            return end
        raise InputError(f"{tokenizer.name} has no token that ends a document. {_remedy(tokenizer)}")
    tokens, kinds = tokenizer.vocabulary.tokens, tokenizer.vocabulary.kinds
    if isinstance(wanted, int) or re.fullmatch(r"-?[0-9]{1,12}", wanted):
        end = int(wanted)
    else:
        end = tokenizer.vocabulary.specials.get(wanted)
        spellings = tokens.to_bytes() if end is None else []
        if (spelling := wanted.encode(errors="replace")) in spellings:
            end = spellings.index(spelling)
    if end is None or not 0 <= end <= len(tokens):
        raise InputError(f"--eos {wanted} is no token of {tokenizer.name}. {_remedy(tokenizer)}")
    is_ordinary = end < len(tokens) and kinds[end] == Kind.ORDINARY
    if is_ordinary and (isinstance(tokenizer, FewtokTokenizer) or len(tokens[end]) < 2):
        raise InputError(f"--eos {wanted} is a token that ordinary text needs. {_remedy(tokenizer)}")
    return end


def _remedy(tokenizer: AnyTokenizer) -> str:
    specials, size = list(tokenizer.vocabulary.specials), len(tokenizer.vocabulary.tokens)
    named = (
        f"Name one of its special tokens ({', '.join(specials[:8])}) in --eos, or give"
        if specials
        else "Give"
    )
    return f"{named} --eos {size} to add an id; the model then needs {size + 1:,} embeddings."
