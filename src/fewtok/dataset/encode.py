"""`encode`: from documents to a folder of shards."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np

from fewtok.corpus import Corpus, Inputs, ReadStats, formats, listed
from fewtok.corpus.file_selection import TOKENIZER_MARK
from fewtok.corpus.keywords import RecordKeywords, read_options
from fewtok.corpus.manifests import CURATION, MIX
from fewtok.corpus.messages import Remedies
from fewtok.corpus.ranks import Rank
from fewtok.dataset.manifests import Record
from fewtok.dataset.shard_folder import check_output, open_folder, part_entry
from fewtok.dataset.shard_formats import LAYOUTS, Layout, Written, choose_width, layout_named
from fewtok.dataset.shard_writer import Encoded, NoDocuments, PartWriter
from fewtok.dataset.splits import HeldOut, Part, find_parts, parts_of_rank
from fewtok.domains import corpus_for
from fewtok.runtime import cluster
from fewtok.runtime import progress as log
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.keywords import public
from fewtok.runtime.storage import StrPath, path_or_url, url_of
from fewtok.runtime.work import Mapper, Workers, stream_beside
from fewtok.tokenizer.backends import AnyTokenizer, Kind, TokenizerSpec, open_tokenizer
from fewtok.tokenizer.backends.auto import identity, pretrained_name
from fewtok.tokenizer.backends.document_encoder import DocumentEncoder
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.batch import insert_id

_TOTALS = ("documents", "bytes", "tokens", "duplicates_of_held_out")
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
    parts: list[Record]
    kept_shards: int  # from an earlier run
    encoder: str
    duplicates_of_held_out: int  # training documents that were left out
    advice: str  # what the trainer must be told, stage by stage, as lines for a shell

    def to_json(self) -> Record:
        return asdict(self)

    def __repr__(self) -> str:
        return f"<Shards for {self.format}: {self.tokens:,} tokens of {self.documents:,} documents>"


@dataclass(frozen=True)
class Framing:
    """A picklable function from a batch of documents to their ids as a shard holds them."""

    tokenizing: DocumentEncoder
    end: int
    end_first: bool
    id_bytes: int
    unknown: tuple[int, ...]

    def __call__(self, texts: Ragged) -> tuple[Ragged, int]:
        """The ids, and how many of them are the unknown token."""
        rows = self.tokenizing(texts)
        unknown = sum(int(np.count_nonzero(rows.values == token)) for token in self.unknown)
        rows = Ragged(rows.values.astype(f"<u{self.id_bytes}", copy=False), rows.offsets)
        return insert_id(rows, rows.offsets[:-1] if self.end_first else rows.offsets[1:], self.end), unknown


@public
def encode(
    tokenizer: TokenizerSpec,
    inputs: Inputs = (),
    output: StrPath | None = None,
    *,
    format: str,
    texts: Iterable[str | bytes] | None = None,
    validation: Inputs = (),
    shard_size: int | None = None,
    id_bytes: int | None = None,
    eos: str | int | None = None,
    input_format: str | None = None,
    threads: int | None = None,
    scheduler: cluster.Scheduler | None = None,
    rank: int | None = None,
    world_size: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **keywords: Unpack[RecordKeywords],
) -> Shards:
    """Write the documents' ids, in order, as `megatron`, `datatrove`, `nanogpt` or `llmc` shards.

    A folder that `mix` wrote gives a folder of shards for each stage. The same call resumes a stopped one.
    `scheduler` is a Dask cluster to encode on. `rank` encodes one of `world_size` shares of the inputs into
    a folder inside `output`.
    """
    if output is None:
        raise InputError("There is nowhere to write the shards. Give output=, the name of a folder.")
    if format in formats.FORMATS:
        raise InputError(
            f"--format names the shards' format here: {', '.join(LAYOUTS)}. Give {format} to --input-format."
        )
    layout, folder = layout_named(format), Path(output)
    size = layout.usual_tokens if shard_size is None else shard_size
    _check_size(size, layout, 2)
    reading = replace(read_options(keywords), format=input_format, remedies=Remedies(format="--input-format"))
    formats.check_name(reading)
    inputs, validation = listed(inputs), listed(validation)
    if ranked := Rank.of(rank, world_size):
        folder = ranked.output(folder, inputs)
    for marker, content in _OTHER_FOLDERS.items():
        if (folder / marker).is_file():
            raise InputError(f"{folder} holds {content}. Give the shards a folder of their own in -o.")
    check_output(folder, overwrite)
    with log.shown(progress), cluster.using(scheduler):
        opened = open_tokenizer(tokenizer)
        parts = find_parts(inputs, validation, layout, folder, opened, reading)
        held = next((part for part in parts if part.is_validation and not parts[0].is_screened), None)
        parts = parts_of_rank(parts, ranked, texts) if ranked else parts
        end = find_end(opened, eos)
        ids = max(len(opened.vocabulary.tokens), end + 1)
        width = choose_width(layout, ids, id_bytes)
        _check_size(size, layout, width)
        job = {
            "format": layout.name,
            "id_bytes": width,
            "end_id": end,
            "vocab_size": ids,
            "shard_tokens": size,
            "tokenizer": identity(opened),
            "reading": {name: reading.to_json()[name] for name in ("text_field", "encoding", "format")},
            "sources": {part.name: [[source.name, source.size] for source in part.sources] for part in parts},
        }
        unknown = tuple(np.flatnonzero(opened.vocabulary.kinds == Kind.UNKNOWN).tolist())
        framing = Framing(DocumentEncoder(opened, end), end, layout.end_first, width, unknown)
        validating = corpus_for(opened.alphabet, held.sources, held.reading) if held else None
        corpora = [
            validating
            if validating and part.is_validation
            else corpus_for(
                opened.alphabet, part.sources, part.reading, texts=texts if part is parts[0] else None
            )
            for part in parts
        ]
        loadable = _fit_for_metadata(pretrained_name(tokenizer))
        named = loadable or " ".join(identity(opened)["name"].replace("|", " ").split())
        with (
            open_folder(folder, job, overwrite) as target,
            cluster.or_local(Workers(threads)) as workers,
            HeldOut(validating, is_text=opened.alphabet.is_bytes) as held_out,
        ):
            writers = [PartWriter(target, layout, job, part.name, part.stem, named) for part in parts]
            kept = sum(len(writer.shards) for writer in writers)
            entries = [
                _write(writer, part, corpus, held_out, framing, workers)
                for writer, part, corpus in zip(writers, parts, corpora, strict=True)
            ]
            totals = {key: sum(entry[key] for entry in entries) for key in _TOTALS}
            target.finish(job | totals | {"parts": entries})
    summaries = [_summary(entry, folder) for entry in entries]
    return Shards(
        layout.name,
        width,
        end,
        ids,
        **totals,
        files=[file for part in summaries for file in part["files"]],
        parts=summaries,
        kept_shards=kept,
        encoder=framing.tokenizing.runner,
        advice=_advice(layout, parts, entries, folder, Written({}, {}, width, ids, named, bool(loadable))),
    )


def _check_size(size: int, layout: Layout, id_bytes: int) -> None:
    if not 1 <= size <= (most := layout.most_tokens(id_bytes)):
        reason = f", since its loader fails past {layout.most_bytes >> 30} GiB" * (
            layout.most_bytes < 1 << 40
        )
        raise InputError(
            f"--shard-size is {size:,}; give from 1 to {most:,} tokens for {layout.name}{reason}."
        )


def _fit_for_metadata(name: str | None) -> str | None:
    return name if name and name.isprintable() and "|" not in name else None


def _write(
    writer: PartWriter, part: Part, corpus: Corpus, held_out: HeldOut, framing: Framing, workers: Mapper
) -> Record:
    """The part's entry in the manifest."""
    if kept := len(writer.shards):
        log.note(f"{part.name}: keeping {kept:,} of an earlier run's shards, if their text is unchanged")
    left_out = ReadStats()
    with log.task(f"Encoding {part.name}", corpus.size) as task:
        batches = _shown(held_out.batches(corpus, left_out), corpus, task)
        try:
            writer.write(_encoded(writer.skip_written(batches), framing, workers))
        except NoDocuments:
            if not left_out.documents:
                raise
            raise InputError(
                f"All {left_out.documents:,} documents of the {part.name} input are in the validation set "
                "too, and are kept out of training. Give --validation other documents."
            ) from None
    counts = {
        "documents": corpus.stats.documents - left_out.documents,
        "bytes": corpus.stats.bytes - left_out.bytes,
        "tokens": sum(shard["tokens"] for shard in writer.shards),
        "duplicates_of_held_out": left_out.documents,
    }
    entry = {"name": part.name} | corpus.stats.to_json() | counts
    return entry | {"inputs": corpus.manifest()} | part_entry(writer.shards)


def _advice(layout: Layout, parts: list[Part], entries: list[Record], folder: Path, common: Written) -> str:
    files = {
        part.name: {
            folder / f["name"]: f["size"] for f in entry["files"] if f["name"].endswith(layout.suffix)
        }
        for part, entry in zip(parts, entries, strict=True)
    }
    validation = next((files[part.name] for part in parts if part.is_validation), {})
    stages = [part.name for part in parts if not part.is_validation]
    lines = ["# copy the shards to a disk, and give that folder in place of the URL"] * (
        bool(url_of(folder)) and not layout.reads_urls
    )
    for name in stages:
        lines += [f"# stage {name}"] * (len(stages) > 1)
        lines += layout.advice(replace(common, shards=files[name], validation=validation))
    return "\n".join(lines)


def _shown(batches: Iterable[Ragged], corpus: Corpus, task: log.Task) -> Iterator[Ragged]:
    for batch in batches:
        task.update(corpus.position, f"{corpus.stats.bytes:,} bytes")
        yield batch


def _encoded(batches: Iterator[Ragged], framing: Framing, workers: Mapper) -> Iterator[Encoded]:
    unknown = 0
    for texts, (ids, more) in stream_beside(workers, framing, ((batch, batch) for batch in batches)):
        unknown += more
        yield Encoded(texts, ids)
    if unknown:
        name = framing.tokenizing.tokenizer.name
        message = (
            f"{name} gave {unknown:,} unknown tokens, whose text is lost. A byte-level tokenizer gives none."
        )
        warn(message)


def _summary(entry: Record, folder: Path) -> Record:
    counts = {key: value for key, value in entry.items() if key not in ("inputs", "shards", "files")}
    return counts | {"files": [path_or_url(folder / file["name"]) for file in entry["files"]]}


# Choosing the id that ends a document.


def find_end(tokenizer: AnyTokenizer, wanted: str | int | None, *, flag: str = "--eos") -> int:
    """The id that `wanted` names by number or spelling, or else the tokenizer's own end token.

    The number just past the vocabulary adds an id.
    """
    if wanted is None:
        if (end := tokenizer.end_id()) is not None:
            return end
        raise InputError(f"{tokenizer.name} has no token that ends a document. {_remedy(tokenizer, flag)}")
    tokens, kinds = tokenizer.vocabulary.tokens, tokenizer.vocabulary.kinds
    if isinstance(wanted, int) or re.fullmatch(r"-?[0-9]{1,12}", wanted):
        end = int(wanted)
    else:
        end = tokenizer.vocabulary.specials.get(wanted)
        spellings = tokens.to_bytes() if end is None else []
        if (spelling := wanted.encode(errors="replace")) in spellings:
            end = spellings.index(spelling)
    if end is None or not 0 <= end <= len(tokens):
        raise InputError(f"{flag} {wanted} is no token of {tokenizer.name}. {_remedy(tokenizer, flag)}")
    is_ordinary = end < len(tokens) and kinds[end] == Kind.ORDINARY
    if is_ordinary and (isinstance(tokenizer, FewtokTokenizer) or len(tokens[end]) < 2):
        raise InputError(f"{flag} {wanted} is a token that ordinary text needs. {_remedy(tokenizer, flag)}")
    return end


def _remedy(tokenizer: AnyTokenizer, flag: str) -> str:
    specials, size = list(tokenizer.vocabulary.specials), len(tokenizer.vocabulary.tokens)
    named = (
        f"Name one of its special tokens ({', '.join(specials[:8])}) in {flag}, or give"
        if specials
        else "Give"
    )
    return f"{named} {flag} {size} to add an id; the model then needs {size + 1:,} embeddings."
