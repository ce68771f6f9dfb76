import json
import math
import random
from collections import Counter
from datetime import date

import numpy as np
import pytest
import safetensors.numpy
from rapidfuzz.distance import Levenshtein
from tokenizers import Tokenizer, models, pre_tokenizers

import fewtok
from benchmarks import loopback
from fewtok.corpus import ReadOptions
from fewtok.counts.quality_scores import Rated
from fewtok.counts.statistics import Needs
from fewtok.domains import DomainOptions, open_corpus, open_domain
from fewtok.domains.options import EMBEDDING_MODEL, CorpusOptions
from fewtok.domains.text.embeddings import UNIT, WINDOW, Embeddings, context_cosines
from fewtok.domains.text.field_values import as_seconds
from fewtok.domains.text.social import trigram_scores
from fewtok.domains.text.spelling import common_words, read_dictionary, spelling_scores
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import FewtokWarning, InputError
from fewtok.runtime.threads import Workers
from fewtok.split import SplitRule
from fewtok.training.merges import Score, train_quality_merges

WORDS = ["[UNK]", "cat", "dog", "tax", "law", "a", "b", "c", "d"]
TABLE = np.array(
    [[0, 0, 0], [4, 1, 0], [4, -1, 0], [-4, 1, 0], [-4, -1, 0], [0, 0, 1], [0, 0, -1], [0, 1, 0], [0, -1, 0]],
    np.float32,
)


def save_model(folder, tensors):
    folder.mkdir(exist_ok=True)
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(["[UNK]"])
    tokenizer.save(str(folder / "tokenizer.json"))
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    return str(folder)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The table has a common part, as real ones do, and stands beside one of positions."""
    tensors = {"embeddings.position_embeddings.weight": np.ones((20, 3), np.float32)}
    return save_model(
        tmp_path_factory.mktemp("model"), tensors | {"embeddings.word_embeddings.weight": TABLE + 9}
    )


def social(records, model, on_error="stop", **flags):
    options = DomainOptions(quality_from="social", embedding_model=model, **flags)
    return open_domain(texts=records, options=options, reading=ReadOptions(on_error=on_error), threads=1)


def term(rated, name):
    """Its value for each distinct piece."""
    values = rated.terms[rated.names.index(name), rated.pieces.offsets[:-1]]
    return dict(zip((piece.decode() for piece in rated.pieces.to_bytes()), values.tolist(), strict=True))


def test_spelling_finds_the_nearest_word_as_a_full_search_does():
    draw = random.Random(0)
    words = ["".join(draw.choices("abcé", k=draw.randint(1, 14))) for _ in range(300)]
    words += ["".join(draw.choices("abcdefghij語Ⅷ", k=draw.choice([5, 30, 63, 64]))) for _ in range(100)]
    dictionary = set(words[::5])
    twin = [min(Levenshtein.normalized_distance(word, entry) for entry in dictionary) for word in words]
    with Workers(2) as workers:
        scores = spelling_scores([*words, "", "a" * 65], dictionary, workers)
    assert scores == pytest.approx(np.exp(-0.5 * np.array([*twin, 0, 1])))


def test_the_dictionary_is_a_file_or_the_common_words(tmp_path):
    (path := tmp_path / "en.dic").write_bytes(
        "\ufeff3\r\nCafé/MS\r\ndidn't 12\r\n# note\r\n\r\nzoo,7".encode()
    )
    assert read_dictionary(str(path), SplitRule.of(None)) == {"café", "didn", "t", "zoo"}
    assert common_words(["the", "the", "teh", ""], [3, 2, 4, 99]) == {"the"}
    path.write_text("1\n2\n")
    with pytest.raises(InputError, match=r"en\.dic holds no words"):
        read_dictionary(str(path), SplitRule.of(None))


def test_trigrams_match_their_twin():
    rows, counts = [b"a", b"abab", b"abc", "é".encode()], [3, 1, 700, 2]
    grams = [[(-1, -1, *row)[at : at + 3] for at in range(len(row))] for row in rows]
    seen = Counter(gram for row, count in zip(grams, counts, strict=True) for gram in row * count)
    totals = Counter(gram[:2] for gram in seen.elements())
    twin = [math.prod((seen[g] + 1) / (totals[g[:2]] + 256) for g in row) ** (1 / len(row)) for row in grams]
    assert trigram_scores(Ragged.of_bytes(rows), np.array(counts)) == pytest.approx(twin)


def test_cosines_match_their_twin():
    draw = np.random.default_rng(0)
    vectors = draw.normal(0.3, size=(30, 37))
    vectors = np.rint(vectors / np.linalg.norm(vectors, axis=1, keepdims=True) * UNIT).astype(np.int16)
    documents = [draw.integers(30, size=size) for size in (1, 2, 6, 7, 40)] + [np.zeros(20, np.int64)]
    twin = []
    for rows in documents:
        for at, row in enumerate(rows):
            context = vectors[rows[max(0, at - WINDOW) : at + WINDOW + 1]].sum(0) - vectors[row]
            twin.append(max(0, context @ vectors[row] / (UNIT * np.linalg.norm(context) or 1)))
    firsts = np.cumsum([0, *map(len, documents)])
    assert context_cosines(vectors, np.concatenate(documents), firsts) == pytest.approx(twin, abs=1e-3)


def test_a_vector_is_the_direction_of_its_centred_tokens(model):
    embeddings = Embeddings(model)
    vectors = embeddings.vectors(embeddings.tokens(["cat dog", " a zebra", "zebra", ""]))
    assert (vectors / UNIT).tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]]


def test_a_table_in_bfloat16_is_read(tmp_path):
    folder = save_model(tmp_path, {})
    data = (TABLE.view(np.uint32) >> 16).astype("<u2").tobytes()
    entry = {"dtype": "BF16", "shape": TABLE.shape, "data_offsets": [0, len(data)]}
    header = json.dumps({"model.embed_tokens.weight": entry}).encode()
    (tmp_path / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + data)
    embeddings = Embeddings(folder)
    assert embeddings.vectors(embeddings.tokens(["d"])).tolist() == [[0, -UNIT, 0]]


def test_an_unusable_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="no table of embeddings"):
        Embeddings(save_model(tmp_path, {"dense.weight": TABLE}))
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="cannot be read as safetensors"):
        Embeddings(str(tmp_path))
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"holds no model\.safetensors"):
        Embeddings(str(tmp_path))
    with pytest.raises(InputError, match="is not a folder"):
        Embeddings(str(tmp_path / "absent"))


def test_the_default_model_knows_what_belongs_together(hub):
    context = term(
        social(["doctor nurse hospital patient", "surgeon carburetor jazz"], EMBEDDING_MODEL).rated(),
        "context",
    )
    assert context["doctor"] > context["surgeon"] + 0.1


def test_the_four_scores_are_weighed_as_the_paper_weighs_them(model):
    rated = social(["cat dog"] * 5 + ["tax cat", "cet"], model).rated()
    assert dict(zip(rated.names, rated.weights, strict=True)) == {
        "spelling": 0.32, "context": 0.35, "age": 0.18, "trigram": 0.15
    }  # fmt: skip
    spelling, context = term(rated, "spelling"), term(rated, "context")
    assert (spelling["cat"], spelling["cet"]) == pytest.approx((1, math.exp(-0.5 / 3)))
    assert (context["cat"], context[" cat"], context["cet"]) == pytest.approx((15 / 17, 0, 0), abs=1e-3)
    assert term(rated, "trigram")["cat"] > term(rated, "trigram")["cet"]
    assert set(term(rated, "age").values()) == {1}


def test_weights_are_per_occurrence_and_ignore_order(model, monkeypatch):
    draw = random.Random(0)
    texts = [" ".join(draw.choices([*WORDS[1:], "cta"], k=draw.randint(1, 20))) for _ in range(60)]
    weighted = social(texts, model).statistics(Needs(alpha=2)).weighted
    twin = Rated.weighted(social(texts, model).rated(ordered=True), 2)
    assert weighted.counts == pytest.approx(twin.counts, abs=1)
    monkeypatch.setattr("fewtok.corpus.corpus.BATCH_BYTES", 100)
    assert social(texts[::-1], model).statistics(Needs(alpha=2)).weighted.digest() == weighted.digest()


def test_age_counts_back_from_the_latest_document_or_the_reference(model):
    records = [{"text": "cat", "at": "2024-01-01"}, {"text": "dog", "at": "2024-04-10T00:00:00Z"}]
    ages = term(social(records, model, time_field="at").rated(), "age")
    assert ages == pytest.approx({"cat": math.exp(-1), "dog": 1})
    ages = term(social(records, model, time_field="at", time_reference="2024-01-11").rated(), "age")
    assert ages == pytest.approx({"cat": math.exp(-0.1), "dog": 1})

    records.append({"text": "tax", "at": "01/02/2024"})
    with pytest.raises(InputError, match=r"line 3: 'at' holds '01/02/2024', not a time.*ISO 8601"):
        social(records, model, time_field="at").rated()
    with pytest.warns(FewtokWarning, match="1 of 3 records got an age score of 0"):
        assert term(social(records, model, "skip", time_field="at").rated(), "age")["tax"] == 0


def test_times_are_read_in_their_usual_spellings_and_never_guessed():
    spellings = ["2024-01-31", "2024-01-31 01:00+01:00", "Wed Jan 31 02:00:00 +0200 2024", date(2024, 1, 31)]
    spellings += [1706659200, "1706659200.0", 1706659200000, "Wed, 31 Jan 2024 00:00:00 GMT"]
    spellings += ["2024/01/31 00:00", "Jan 31, 2024 12:00 AM", "31 Jan 2024 1:00 p.m. +1300"]
    assert {as_seconds(spelling) for spelling in spellings} == {1706659200}
    assert {as_seconds(value) for value in (2024, 20240131, "yesterday", None, True, math.nan, [])} == {None}


def test_affinity_puts_like_tokens_first_and_is_off_unasked(model):
    texts = ["ab"] * 3 + ["cc"] * 2
    assert social(texts, model).affinity is None

    def first_merge(strength):
        domain = social(texts, model, affinity=strength)
        merges = train_quality_merges(domain.rated(), 1, Score(alpha=0), affinity=domain.affinity)
        return merges.tokens.to_bytes()[-1]

    assert (first_merge(0), first_merge(1)) == (b"ab", b"cc")


def test_affinity_without_merges_is_pointed_out(model):
    options = {"quality_from": "social", "embedding_model": str(model), "affinity": 1}
    with pytest.warns(FewtokWarning, match="--affinity has no effect without --method quality"):
        fewtok.train(texts=["ab", "cc"] * 3, vocab_size=258, alpha=1, **options)


def test_the_manifest_holds_no_absolute_path(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = social(["cat"], model, dictionary=str(tmp_path / "lists" / "en.txt")).to_json()["options"]
    assert flags["dictionary"] == "lists/en.txt"
    assert "/" not in flags["embedding_model"]


def test_the_scores_resume_and_can_be_sent_to_workers(model, tmp_path):
    for day, name in enumerate("ab", 1):
        record = {"text": f"cat dog {name} tax", "at": f"2024-01-0{day}"}
        (tmp_path / f"{name}.jsonl").write_text(json.dumps(record))
    options = CorpusOptions(quality_from="social", embedding_model=model, time_field="at")

    def terms(**changes):
        with open_corpus(options, tmp_path / "*.jsonl", **changes) as domain:
            return domain.rated().terms.tobytes()

    assert terms(checkpoints=tmp_path / "kept") == terms(checkpoints=tmp_path / "kept") == terms()
    with loopback.dask_cluster(1) as cluster:
        assert terms(scheduler=cluster) == terms()
