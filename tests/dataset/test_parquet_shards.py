"""Parquet shards: packing, and what `datasets` and transformers make of it."""

import random
from collections import Counter

import numpy as np
import pyarrow.parquet
import pytest
from prose import write_texts
from shard_samples import DOCUMENTS, narrow

import fewtok
from fewtok import InputError
from fewtok.dataset.parquet_shards import best_fit

END = 262


def slow_best_fit(sizes, length):
    """The room that is left in each row."""
    rooms = []
    for size in sorted(sizes, reverse=True):
        room = min((room for room in rooms if room >= size), default=None)
        if room is not None:
            rooms.remove(room)
        rooms.append((room or length) - size)
    return sorted(rooms)


@pytest.mark.parametrize("seed", range(5))
def test_best_fit_is_its_slow_twin(seed):
    sizes = np.array(random.Random(seed).choices(range(1, 10 * seed + 9), k=200))
    rows = best_fit(sizes, 50)
    assert sorted(50 - np.bincount(rows, sizes)) == slow_best_fit(sizes.tolist(), 50)
    assert list(dict.fromkeys(rows.tolist())) == list(range(rows.max() + 1))


def test_packed_rows_hold_every_document_with_its_boundaries(tmp_path, monkeypatch):
    monkeypatch.setattr("fewtok.dataset.parquet_shards._GROUP_TOKENS", 1000)
    shards = fewtok.encode(narrow(), output=tmp_path, texts=DOCUMENTS, format="parquet", pack=64)
    assert pyarrow.parquet.ParquetFile(shards.files[0]).num_row_groups > 1
    found, padding = Counter(), 0
    for row in pyarrow.parquet.read_table(shards.files[0]).to_pylist():
        assert len(row["input_ids"]) == sum(row["seq_lengths"]) == 64
        assert row["position_ids"] == [place for size in row["seq_lengths"] for place in range(size)]
        cuts = np.cumsum(row["seq_lengths"])[:-1]
        for ids, labels in zip(np.split(row["input_ids"], cuts), np.split(row["labels"], cuts), strict=True):
            if {*ids} == {END} and {*labels} == {-100} and len(ids) > 1:
                padding += len(ids)
            else:
                assert labels.tolist() == [-100, *ids[1:]]
                found[*ids.tolist()] += 1
    whole = [narrow().encode(text, add_eos=True) for text in DOCUMENTS]
    wanted = Counter((*ids[at : at + 64],) for ids in whole for at in range(0, len(ids), 64))
    del found[END,], wanted[END,]  # which is also what one token of padding looks like
    assert found == wanted
    assert 0 < padding < 0.1 * shards.tokens
    assert DOCUMENTS[0] in fewtok.decode(narrow(), tmp_path)


def test_datasets_loads_them_and_a_model_keeps_packed_documents_apart(tmp_path, monkeypatch):
    import datasets
    import torch
    import transformers

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    texts, held = ["the ok the", "ok then", "a b"], write_texts(tmp_path / "held.jsonl", ["ok"])
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=263, use_cache=False, initializer_range=1.0, **sizes)
    model, losses = transformers.LlamaForCausalLM(config), []
    for pack in None, 32:
        options = {"texts": texts, "validation": held, "format": "parquet", "pack": pack}
        names = {"datasets": datasets}
        exec(fewtok.encode(narrow(), output=tmp_path / str(pack), **options).advice, names)
        train = names["data"]["train"].remove_columns(["seq_lengths"] if pack else [])
        assert (len(train), len(names["data"]["validation"])) == (1 if pack else 3, 1)
        batches = (transformers.default_data_collator([row]) for row in train)
        losses.append(sum(model(**batch, num_items_in_batch=1).loss.item() for batch in batches))
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)


def test_refusals(tmp_path):
    with pytest.raises(InputError, match="Give --format parquet"):
        fewtok.encode(narrow(), output=tmp_path / "out", texts=["a"], format="megatron", pack=8)
    with pytest.raises(InputError, match="--pack is 1"):
        fewtok.encode(narrow(), output=tmp_path / "out", texts=["a"], format="parquet", pack=1)
    for name, column, message in ("text", ["a"], "no column input_ids"), ("input_ids", ["a"], "is damaged"):
        pyarrow.parquet.write_table(pyarrow.table({name: column}), tmp_path / "a.parquet")
        with pytest.raises(InputError, match=message):
            list(fewtok.decode(narrow(), tmp_path / "a.parquet"))
