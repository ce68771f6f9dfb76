"""Shards against the readers and writers of megatron-core and datatrove, at both widths."""

import shlex
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from datatrove.data import Document
from datatrove.pipeline.tokens import DocumentTokenizerMerger
from datatrove.pipeline.tokens.tokenizer import DocumentTokenizer, TokenizedFile
from datatrove.utils.dataset import DatatroveFolderDataset
from shard_samples import DOCUMENTS, contents, narrow, wide

import fewtok

both_widths = pytest.mark.parametrize(("make", "width"), [(narrow, 2), (wide, 4)])


@pytest.fixture(scope="module")
def megatron():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the GPU libraries that it lacks
        from megatron.core.datasets import indexed_dataset
    return indexed_dataset


@both_widths
def test_megatron_reads_the_exact_documents(make, width, megatron, tmp_path):
    tokenizer, texts = make(), []
    result = fewtok.encode(tokenizer, output=tmp_path, texts=DOCUMENTS, format="megatron", shard_size=900)
    assert result.id_bytes == width and len(result.files) > 4
    for prefix in (file.removesuffix(".idx") for file in result.files if file.endswith(".idx")):
        dataset = megatron.IndexedDataset(prefix)
        assert dataset.document_indices.tolist() == list(range(len(dataset) + 1))
        for ids in (dataset[row] for row in range(len(dataset))):
            assert ids.itemsize == width
            assert np.flatnonzero(ids == tokenizer.eos_id).tolist() == [len(ids) - 1]
            texts.append(tokenizer.decode(ids[:-1]))
    assert texts == DOCUMENTS


@both_widths
def test_megatrons_builder_writes_the_same_bytes(make, width, megatron, tmp_path):
    builder = megatron.IndexedDatasetBuilder(str(tmp_path / "theirs.bin"), {2: np.uint16, 4: np.int32}[width])
    for ids in make().encode_batch(DOCUMENTS, add_eos=True).tolist():
        builder.add_document(ids, [len(ids)])
    builder.finalize(str(tmp_path / "theirs.idx"))
    fewtok.encode(make(), output=tmp_path / "ours", texts=DOCUMENTS, format="megatron")
    files = contents(tmp_path)
    assert all(files[f"theirs.{kind}"] == files[f"ours/train_000000.{kind}"] for kind in ("bin", "idx"))


def test_megatron_documents_of_several_sequences_and_no_end_decode(megatron, tmp_path):
    builder = megatron.IndexedDatasetBuilder(str(tmp_path / "theirs.bin"), np.int64)
    for sentences in (["the ok.", " ok"], ["🦉"]):
        for sentence in sentences:
            builder.add_item(torch.tensor(narrow().encode(sentence)))
        builder.end_document()
    builder.finalize(str(tmp_path / "theirs.idx"))
    assert list(fewtok.decode(narrow(), tmp_path / "theirs")) == ["the ok. ok", "🦉"]


@both_widths
def test_datatrove_reads_the_exact_documents(make, width, tmp_path):
    tokenizer = make()
    result = fewtok.encode(tokenizer, output=tmp_path, texts=DOCUMENTS, format="datatrove")
    dataset = DatatroveFolderDataset(
        str(tmp_path), result.tokens - 1, "*.ds", token_size=width, return_positions=True
    )
    (window,) = (dataset[row] for row in range(len(dataset)))
    rows = np.split(window["input_ids"].numpy(), np.flatnonzero(window["positions"].numpy() == 0)[1:])
    assert [tokenizer.decode(ids[:-1]) for ids in rows] == DOCUMENTS
    assert {ids[-1] for ids in rows} == {tokenizer.eos_id}


@both_widths
def test_datatroves_merger_joins_our_shards(make, width, tmp_path):
    fewtok.encode(make(), output=tmp_path / "ours", texts=DOCUMENTS, format="datatrove", shard_size=900)
    DocumentTokenizerMerger(str(tmp_path / "ours"), str(tmp_path / "merged"), "all", shuffle=False).run()
    assert list(fewtok.decode(make(), tmp_path / "merged")) == DOCUMENTS


@both_widths
def test_datatroves_writer_gives_the_same_bytes(make, width, tmp_path):
    theirs = TokenizedFile(str(tmp_path), "theirs.ds", token_size=width)
    for ids in make().encode_batch(DOCUMENTS, add_eos=True).tolist():
        theirs.write(ids, None)
    theirs.close()
    assert list(fewtok.decode(make(), tmp_path)) == DOCUMENTS
    fewtok.encode(make(), output=tmp_path / "ours", texts=DOCUMENTS, format="datatrove")
    files = contents(tmp_path)
    assert all(files[f"theirs.{kind}"] == files[f"ours/train_000000.{kind}"] for kind in ("ds", "ds.index"))


def test_what_datatroves_own_step_wrote_decodes(tmp_path):
    narrow().save(tmp_path / "tok")
    step = DocumentTokenizer(
        str(tmp_path / "out"), str(tmp_path / "tok/tokenizer.json"), eos_token="<|endoftext|>"
    )
    step.run(Document(text, str(number)) for number, text in enumerate(DOCUMENTS))
    assert sorted(fewtok.decode(narrow(), tmp_path / "out")) == sorted(DOCUMENTS)


def test_megatron_trains_past_one_epoch_on_the_advice(megatron, tmp_path):
    from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
    from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
    from megatron.core.datasets.utils import get_blend_from_list

    shards = fewtok.encode(
        narrow(), output=tmp_path / "a b", texts=DOCUMENTS, format="megatron", shard_size=500
    )
    _, *blend, _, split, _, _ = shlex.split(shards.advice)
    assert len(blend) == len(shards.files) > 8
    config = GPTDatasetConfig(
        random_seed=0,
        sequence_length=16,
        blend=get_blend_from_list(blend),
        split=split,
        tokenizer=SimpleNamespace(eod=shards.end_id, vocab_size=shards.vocab_size, unique_identifiers={}),
        reset_position_ids=False,
        reset_attention_mask=False,
        eod_mask_loss=False,
    )
    wanted = 3 * shards.tokens // 16
    train, _, _ = BlendedMegatronDatasetBuilder(GPTDataset, [wanted, 0, 0], lambda: True, config).build()
    assert len(train) >= wanted and len(train[wanted - 1]["tokens"]) == 16


@pytest.mark.parametrize("given", ["tok", "tok/tokenizer.json"])
def test_the_metadata_names_a_tokenizer_that_loads_from_any_folder(given, tmp_path, monkeypatch):
    """nanotron passes the name before the bar to `AutoTokenizer`."""
    from transformers import AutoTokenizer

    monkeypatch.chdir(tmp_path)
    narrow().save("tok")
    fewtok.encode(given, output="out", texts=DOCUMENTS, format="datatrove")
    name, _ = (tmp_path / "out/train_000000.ds.metadata").read_text().split("\n")[0].split("|")
    monkeypatch.chdir("out")
    loaded = AutoTokenizer.from_pretrained(name, local_files_only=True)
    assert (len(loaded.get_vocab()), loaded.encode("the ok")) == (
        narrow().vocab_size,
        narrow().encode("the ok"),
    )
