"""`encode`: from documents to a folder of shards."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fewtok.corpus import Corpus, ReadOptions, ReadStats, formats, listed
from fewtok.corpus.fields import MESSAGES
from fewtok.corpus.file_selection import TOKENIZER_MARK
from fewtok.corpus.messages import NoTextField, Remedies
from fewtok.corpus.output_manifests import CURATION, MIX, SHARDS, input_files
from fewtok.corpus.ranks import Rank
from fewtok.dataset.chat_encoder import ChatEncoder, are_chats, rows_where
from fewtok.dataset.manifests import (
    ReadSettings,
    ShardSettings,
    ShardsManifest,
    ShardSplit,
    TokenizerIdentity,
)
from fewtok.dataset.options import EncodeOptions
from fewtok.dataset.parquet_shards import arrow_modules
from fewtok.dataset.shard_encoder import ShardEncoder, find_end, role_id
from fewtok.dataset.shard_folder import check_output, open_folder
from fewtok.dataset.shard_formats import LAYOUTS, Layout, StageFiles, choose_width, layout_named
from fewtok.dataset.shard_writer import NoDocuments, ShardWriter
from fewtok.dataset.splits import Split, ValidationFilter, find_splits, splits_of_rank
from fewtok.domains import corpus_for
from fewtok.options import takes
from fewtok.runtime import cluster, progress
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import path_or_url, url_of
from fewtok.runtime.threads import Mapper, Workers
from fewtok.tokenizer.backends import AnyTokenizer, Kind, open_tokenizer
from fewtok.tokenizer.backends.auto import identity, pretrained_name
from fewtok.tokenizer.chat_renderer import BREAK, ChatRenderer

_OTHER_FOLDERS = {CURATION: "a curated corpus", MIX: "a mix", TOKENIZER_MARK: "a tokenizer"}


@dataclass(frozen=True)
class Shards:
    """What `encode` wrote. `tokens` counts end ids too, and each of `parts` has its own counts and files."""

    format: str
    id_bytes: int
    end_id: int
    vocab_size: int
    documents: int
    chats: int  # among the documents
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


@takes(EncodeOptions)
def encode(options: EncodeOptions) -> Shards:
    """Write the documents' ids, in order, as `megatron`, `datatrove`, `nanogpt`, `llmc` or `parquet` shards.

    A record of `messages` goes through the tokenizer's chat template, and in Parquet has a loss mask.
    A folder that `mix` wrote gives a folder of shards for each stage. The same call resumes a stopped one.
    `scheduler` is a Dask cluster to encode on. `rank` encodes one of `world_size` shares of the inputs into
    a folder inside `output`.
    """
    layout = layout_named(options.format)
    _shard_tokens(options, layout, 2)  # so that a wrong size is refused before any work
    if layout.to_rows:
        arrow_modules()
    elif options.pack:
        raise InputError(f"--pack makes rows, and {layout.name} is a stream of ids. Give --format parquet.")
    remedies = Remedies(format="--input-format")
    formats.check_name(reading := options.part(ReadOptions, format=options.input_format, remedies=remedies))
    inputs, rank = listed(options.inputs), Rank.of(options.rank, options.world_size)
    folder = _output_folder(options, inputs, rank)
    with progress.shown(options.progress), cluster.connect(options.scheduler) as shared:
        tokenizer = open_tokenizer(options.tokenizer)
        chats = ChatRenderer.of(tokenizer)
        chats = chats and replace(chats, needs_marks=bool(layout.to_rows))
        splits = find_splits(inputs, listed(options.validation), layout, folder, tokenizer, reading, chats)
        held = next(
            (split for split in splits if split.is_validation and not splits[0].is_deduplicated), None
        )
        listing = Rank.listing([source for split in splits for source in split.sources]) if rank else ""
        splits = splits_of_rank(splits, rank, options.texts) if rank else splits
        settings = _settings(options, layout, tokenizer, reading, splits)
        unknown = tuple(np.flatnonzero(tokenizer.vocabulary.kinds == Kind.UNKNOWN).tolist())
        encoder = ChatEncoder(tokenizer, settings.end_id)
        to_ids = ShardEncoder(encoder, settings, unknown)

        def corpus_of(split: Split) -> Corpus:
            texts = options.texts if split is splits[0] else None
            return corpus_for(tokenizer.alphabet, split.sources, split.reading, texts=texts)

        validation = corpus_of(held) if held else None
        corpora = [validation if validation and s.is_validation else corpus_of(s) for s in splits]
        name, is_loadable = _metadata_name(options, settings)
        with (
            nullcontext() if chats else _naming_template(tokenizer),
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
        sum(part.chats for part in parts),
        manifest.bytes,
        manifest.tokens,
        files=[file for summary in summaries for file in summary["files"]],
        parts=summaries,
        kept_shards=kept_shards,
        encoder=encoder.runner(of_chats=all(part.chats == part.documents for part in parts)),
        duplicates_of_held_out=manifest.duplicates_of_held_out,
        advice=_advice(manifest, splits, folder, name, is_loadable),
        folder=folder,
    )


@contextmanager
def _naming_template(tokenizer: AnyTokenizer) -> Iterator[None]:
    try:
        yield
    except NoTextField as error:
        if f"'{MESSAGES}." not in str(error):
            raise
        raise NoTextField(
            f"{error} For chats, {tokenizer.name} needs a chat template, as `train --chat` gives."
        ) from None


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
    bos_id = role_id(tokenizer, "bos") if options.add_bos else None
    if options.add_bos and bos_id is None:
        raise InputError(f"{tokenizer.name} has no BOS token. Train it with --bos, or leave --add-bos out.")
    pad_id = role_id(tokenizer, "pad") if options.pack else None
    return ShardSettings(
        format=layout.name,
        id_bytes=id_bytes,
        end_id=end_id,
        bos_id=bos_id,
        pack=options.pack and int(options.pack),
        pad_id=end_id if options.pack and pad_id is None else pad_id,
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
    left_out, chats, marks = ReadStats(), 0, 0

    def batches() -> Iterator[Ragged]:
        nonlocal chats, marks
        for batch in held_out.batches(corpus, left_out):
            if (is_chat := are_chats(batch)).any():
                chats += int(is_chat.sum())
                marks += int(np.count_nonzero(rows_where(batch, is_chat).values >= BREAK[0]))
            task.update(corpus.position, f"{corpus.stats.bytes:,} bytes")
            yield batch

    with progress.task(f"Encoding {name}", corpus.size) as task:
        try:
            writer.write(to_ids.stream(writer.skip_written(batches()), workers), workers.count)
        except NoDocuments:
            if not left_out.documents:
                raise
            raise InputError(
                f"All {left_out.documents:,} documents of the {name} input are in the validation set "
                "too, and are kept out of training. Give --validation other documents."
            ) from None
    read = corpus.stats
    size = read.bytes - left_out.bytes - marks
    written = replace(read, documents=read.documents - left_out.documents, bytes=size)
    return ShardSplit(
        name=name,
        **written.to_json(),
        chats=chats,
        tokens=sum(shard.tokens for shard in writer.shards),
        duplicates_of_held_out=left_out.documents,
        inputs=input_files(corpus.manifest()),
        shards=[shard.in_manifest() for shard in writer.shards],
        files=[file for shard in writer.shards for file in shard.files],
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
    if any(part.chats for part in manifest.parts) and not layout.to_rows:
        lines.append(f"# {layout.name} has no loss masks, so all of a chat is learned; parquet has them")
    for name in stages:
        if len(stages) > 1:
            lines.append(f"# stage {name}")
        lines += layout.advice(
            StageFiles(
                files[name],
                validation,
                manifest.id_bytes,
                manifest.vocab_size,
                tokenizer_name,
                is_loadable,
                bool(manifest.pack),
            )
        )
    return "\n".join(lines)
