"""Datasets in memory and as `datasets` saves them, against the real libraries."""

import subprocess
import sys

import datasets
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pytest
from corpus_samples import TEXTS, jsonl, opened, read, records, save, texts_of

import fewtok
from fewtok.corpus import Corpus, ReadOptions, ReadStats, listed
from fewtok.corpus.formats import arrow_columns
from fewtok.runtime.errors import InputError

ROWS = [{"lang": "en" if n % 3 else "fr", "text": f"{TEXTS[n % 3]} {n * n}"} for n in range(60)]
ALL = [row["text"] for row in ROWS]

datasets.disable_progress_bars()


@pytest.fixture
def dataset():
    return datasets.Dataset.from_list(ROWS)


def shouted(batch):
    return {"text": [text.upper() for text in batch["text"]]}


VIEWS = {
    "whole": lambda d: d,
    "shuffled": lambda d: d.shuffle(seed=1),
    "filtered": lambda d: d.filter(lambda row: row["lang"] == "fr"),
    "selected": lambda d: d.select([7, 3, 7]),
    "sliced": lambda d: d.select(range(5, 9)),
    "none": lambda d: d.select([]),
    "joined": lambda d: datasets.concatenate_datasets([d.shuffle(seed=2), d]),
    "transformed": lambda d: d.shuffle(seed=3).with_transform(shouted),
    "streamed": lambda d: d.to_iterable_dataset(num_shards=3).shuffle(seed=4).map(shouted, batched=True),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_dataset_gives_what_iterating_it_gives(dataset, view, monkeypatch):
    monkeypatch.setattr(arrow_columns, "_MAX_ROWS", 7)
    data = view(dataset)
    expected = [row["text"] for row in data]
    for corpus in Corpus(data), Corpus(texts=data), Corpus(data["text"]), Corpus(texts=[data["text"]]):
        assert texts_of(corpus) == expected
        assert corpus.manifest()[0]["sha256"] == Corpus(texts=expected).manifest()[0]["sha256"]
    assert [document.fields for document in Corpus(data).documents()] == list(data)


@pytest.mark.parametrize("kind", ["numpy", "pandas", "arrow"])
def test_a_format_changes_nothing(dataset, kind):
    formatted = dataset.with_format(kind)
    assert read(formatted) == read(formatted["text"]) == ALL
    assert read(dataset.to_iterable_dataset().with_format(kind)) == ALL
    assert formatted.format["type"] == kind


def test_columns_that_a_format_hides_stay_hidden(dataset):
    assert read(dataset.with_format(columns=["lang"])) == [row["lang"] for row in ROWS]
    assert read(dataset.with_format(columns=["lang"], output_all_columns=True)) == ALL


def test_only_text_takes_no_python_object_per_row(dataset, monkeypatch):
    monkeypatch.setattr(arrow_columns, "_record", None)
    (batch,) = Corpus(dataset).batches()
    assert batch.to_bytes() == [text.encode() for text in ALL]


def test_nested_columns_and_json_features():
    rows = [{"pair": {"en": "cat", "fr": "chat"}, "meta": {"set": "a"}}, {"pair": None, "meta": {"n": 1}}]
    pair = {"en": datasets.Value("string"), "fr": datasets.Value("string")}
    data = datasets.Dataset.from_list(rows, datasets.Features(pair=pair, meta=datasets.Json()))
    assert read(data, text_field="pair.fr") == read(data["pair"]["fr"]) == ["chat"]
    assert read(data["pair"], text_field="fr") == ["chat"]
    assert next(opened(data, text_field="pair.en").documents()).fields == rows[0]


OTHERS = {
    "frame": lambda texts: pd.DataFrame({0: range(len(texts)), "Text": texts}, index=[9] * len(texts)),
    "series": pd.Series,
    "nullable": lambda texts: pd.Series(texts, dtype="string"),
    "table": lambda texts: pa.table({"id": range(len(texts)), "body": texts}),
    "batch": lambda texts: pa.record_batch({"text": pa.array(texts, pa.large_string())}),
    "array": lambda texts: pa.array(["before", *texts])[1:],
    "chunks": lambda texts: pa.chunked_array([texts[:2], texts[2:]]),
    "dictionary": lambda texts: pa.array(texts).dictionary_encode(),
    "dataset": lambda texts: datasets.Dataset.from_dict({"text": texts}),
}


@pytest.mark.parametrize("make", OTHERS.values(), ids=OTHERS)
def test_tables_with_missing_texts(make):
    data = make([None, *TEXTS, ""])
    for corpus in Corpus(data), Corpus(texts=data):
        assert texts_of(corpus) == TEXTS
        assert corpus.stats == ReadStats(3, len("".join(TEXTS).encode()), empty=2)
        assert [document.line for document in corpus.documents()] == [2, 3, 4]


def test_datasets_follow_the_files_and_each_is_read_once(tmp_path, dataset):
    path, other = save(tmp_path / "a.txt", "file"), pd.Series(["series"])
    corpus = Corpus([dataset, path, other, dataset], texts=["last"])
    assert texts_of(corpus) == ["file", *ALL, "series", "last"]
    assert {entry["name"] for entry in corpus.manifest()} == {"a.txt", "<dataset>", "<dataset 2>", "<texts>"}
    assert len(listed(dataset)) == 1
    assert listed(iter([path])) == listed(path) == [path]


def test_objects_that_are_no_corpus(dataset):
    splits = datasets.DatasetDict(test=dataset, train=dataset)
    for given in {"inputs": splits}, {"inputs": [splits]}, {"texts": splits}, {"texts": [splits]}:
        with pytest.raises(
            InputError, match=r"splits test, train\. Choose a split, as in dataset\['train'\]"
        ):
            texts_of(Corpus(**given))
    with pytest.raises(InputError, match="A dict is no corpus"):
        Corpus(texts={"text": TEXTS})
    with pytest.raises(InputError, match=r"dataset: no field .*'lang', 'words'"):
        read(dataset.rename_column("text", "words"))
    with pytest.raises(InputError, match="dataset, row 1: the record is a number"):
        read(pa.array([1]))


@pytest.mark.parametrize(
    "inputs", [TEXTS, ["", "a"], ["Why?"], "你好", ["red", "fox"], ROWS, [["a"]], [b"a"]]
)
def test_sentences_given_as_paths(inputs):
    with pytest.raises(InputError, match="texts="):
        Corpus(inputs)


def test_a_saved_dataset(tmp_path, dataset):
    datasets.DatasetDict(train=dataset, test=dataset).save_to_disk(
        tmp_path, num_shards={"train": 3, "test": 1}
    )
    datasets.load_from_disk(tmp_path / "train").map(shouted, batched=True)
    assert list(tmp_path.glob("train/cache-*.arrow"))
    assert read(tmp_path / "train") == ALL
    assert next(Corpus(tmp_path / "train").documents()).fields == ROWS[0]
    with pytest.raises(InputError, match=r"splits test, train of a dataset\. Choose a split"):
        Corpus(tmp_path)
    whole = next(tmp_path.glob("test/*.arrow")).read_bytes()
    for end in 3, 100, len(whole) - 8:
        with pytest.raises(InputError, match=r"cut\.arrow cannot be read as Arrow .*cut short"):
            read(save(tmp_path / "cut.arrow", whole[:end]))


def test_feather_and_offsets_that_point_outside(tmp_path):
    pyarrow.feather.write_feather(pa.Table.from_pylist(records()), path := tmp_path / "any")
    assert read(path) == TEXTS
    pyarrow.feather.write_feather(pa.table({"text": ["a" * 77, "b"]}), path, compression="uncompressed")
    damaged = path.read_bytes().replace(b"\0\0\0\0M\0\0\0N", b"\0\0\0\0M\0\0\x7fN")
    with pytest.raises(InputError, match="cannot be read as Arrow"):
        read(save(path, damaged))


def test_a_dataset_of_prose_is_not_taken_for_dna(dataset):
    from fewtok.domains.dna import DnaCorpus

    assert texts_of(DnaCorpus(pa.array(["acgt"]), options=ReadOptions())) == ["ACGT"]
    with pytest.raises(InputError, match="which is no base"):
        list(DnaCorpus(dataset).batches())


def test_a_dataset_trains_the_tokenizer_that_its_file_does(tmp_path, dataset):
    given = {"file": save(tmp_path / "a.jsonl", jsonl(ROWS)), "dataset": dataset}
    for name, inputs in given.items():
        tokenizer = fewtok.train(inputs, vocab_size=280, threads=1)
        tokenizer.save(tmp_path / name)
    assert (tmp_path / "file/tokenizer.json").read_bytes() == (
        tmp_path / "dataset/tokenizer.json"
    ).read_bytes()
    fewtok.verify(tokenizer, dataset, threads=1)


def test_reading_imports_no_library_of_datasets():
    code = (
        "import sys; from fewtok.corpus import Corpus; list(Corpus(texts=[{'text': 'a'}]).documents());"
        "print({'datasets', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def ids(tokenizer):
    return tokenizer.encode(" ".join(ALL))


def test_every_job_gives_for_a_dataset_what_it_gives_for_the_file(tmp_path, dataset):
    def results(data, folder):
        base = fewtok.train(data, vocab_size=280, checkpoints=folder / "checkpoints", threads=1)
        return [
            fewtok.count(data, threads=1).digest(),
            ids(fewtok.train(data, vocab_size=280, balance="lang", threads=1)),
            fewtok.certify(base, data, threads=1).tokens,
            fewtok.compare(data, [base], by="lang", threads=1).to_json()["tokenizers"][0]["tokens"],
            fewtok.sweep(data, sizes=[270], threads=1).to_json()["sizes"][0]["tokens"],
            ids(fewtok.extend(base, data, add=5, threads=1).tokenizer),
            ids(fewtok.shrink(base, data, vocab_size=270, threads=1).tokenizer),
            fewtok.budget(base, data, by="lang", threads=1).to_json()["tokenizers"],
            fewtok.encode(base, data, folder / "shards", format="megatron", threads=1).tokens,
            fewtok.curate(data, folder / "curated", steps="exact-dedup", threads=1).kept,
        ]

    path = save(tmp_path / "a.jsonl", jsonl(ROWS))
    assert results(dataset, tmp_path / "of-dataset") == results(path, tmp_path / "of-file")
