import pytest
from prose import prose, sides

import fewtok
from fewtok.measure.flops import Model
from fewtok.training.options import parse_sizes
from fewtok.training.sweep import Sweep
from fewtok.training.sweep_report import sweep_remarks

TEXTS = prose(300)
SIZES = [300, 420, 700]


def tokens_of(tokenizer, texts):
    return sum(len(tokenizer.encode(text)) for text in texts)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    return fewtok.sweep(texts=iter(TEXTS), sizes=[700, 300, 420, 300], holdout=0.2, width=16, output=folder)


@pytest.mark.parametrize("size", SIZES)
def test_each_row_is_true_of_its_saved_tokenizer_and_of_bpe(swept, size):
    row, (kept, held) = swept[size], sides(TEXTS, 0.2)
    saved = fewtok.load(row["output"])
    bpe = fewtok.train(texts=kept, vocab_size=size, method="bpe", max_token_length=32)
    assert saved.vocab_size == size
    assert fewtok.verify(row["output"], texts=TEXTS).lower_bound == row["lower_bound"]
    assert (row["tokens"], row["bpe_tokens"]) == (tokens_of(saved, kept), tokens_of(bpe, kept))
    assert row["holdout"]["tokens"] == tokens_of(saved, held)
    assert row["holdout"]["bpe_tokens"] == tokens_of(bpe, held)
    assert row["holdout"]["ids_used"] == len({i for text in held for i in saved.encode(text)})
    assert row["lower_bound"] <= row["tokens"] < row["bpe_tokens"]


def test_a_sweep_is_as_good_as_training_each_size_alone(swept):
    assert [row["size"] for row in swept.sizes] == SIZES
    for size in SIZES:
        alone = fewtok.train(texts=sides(TEXTS, 0.2)[0], vocab_size=size).certificate
        assert alone.lower_bound <= swept[size]["tokens"] <= 1.01 * alone.tokens


def test_threads_and_document_order_change_nothing():
    one, other = (
        fewtok.sweep(texts=texts, sizes=SIZES[:2], holdout=0.2, threads=threads).sizes
        for texts, threads in ((TEXTS, 1), (TEXTS[::-1], 3))
    )
    assert one == other


def test_sizes_that_the_corpus_cannot_fill_are_reported_as_they_came_out():
    with pytest.warns(fewtok.FewtokWarning, match="not 5,000"):
        result = fewtok.sweep(texts=["one two three"], sizes=[257, 5000], width=64)
    assert [(row["vocab_size"], row["tokens"]) for row in result.sizes] == [(257, 13), (260, 3)]


def test_flops_are_those_of_the_matrix_products():
    width, depth, context, ids = 64, 3, 100, 1000
    attention_weights, feed_forward_weights = 4 * width * width, 2 * width * 4 * width
    scores_and_values = 2 * (context / 2) * width
    multiplications = depth * (attention_weights + feed_forward_weights + scores_and_values) + width * ids
    assert Model(width, depth, context).flops_per_token(ids) == 3 * 2 * multiplications
    assert Model.of(2048, None, None) == Model(2048, 16, 2048)


def made_up(width, held_out=(None, None, None)):
    rows = [
        {"size": size, "vocab_size": size, "tokens": tokens, "holdout": held and {"bytes_per_token": held}}
        | {"vs_bpe_percent": 0, "gap_percent": 0, "rare_tokens": 0}
        for size, tokens, held in zip((8000, 32000, 128000), (250, 215, 200), held_out, strict=True)
    ]
    return Sweep.of({"bytes": 1000}, rows, Model.of(width, None, None), 0)


def test_a_wider_model_earns_a_larger_vocabulary():
    assert [made_up(width).optimal_size for width in (256, 2048, 8192)] == [8000, 32000, 128000]
    edges = [any("may lie beyond" in said for said in sweep_remarks(made_up(w))) for w in (256, 2048, 8192)]
    assert edges == [True, False, True]


def test_held_out_text_decides_the_optimum():
    assert made_up(8192, held_out=(4.0, 4.6, 4.6)).optimal_size == 32000


def test_sizes_are_read():
    assert parse_sizes("8k, 16K,50000 300") == [8192, 16384, 50000, 300]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": []}, "from 1 to 64"),
        ({"sizes": range(300, 10**9)}, "from 1 to 64"),
        ({"sizes": [256]}, "from 257"),
        ({"sizes": [300.5]}, "whole numbers"),
        ({"sizes": "32,768"}, "holds 32"),
        ({"sizes": "512,000"}, "only between"),
        ({"sizes": "big"}, "cannot read 'big'"),
        ({"sizes": [300], "depth": 4}, "--width too"),
        ({"sizes": [300], "width": 0}, "--width is 0"),
        ({"sizes": [300], "holdout": 5}, "between 0 and 1"),
    ],
)
def test_bad_options_are_refused_before_any_reading(options, message):
    texts = iter(["unread"])
    with pytest.raises(fewtok.InputError, match=message):
        fewtok.sweep(texts=texts, **options)
    assert next(texts) == "unread"


def test_a_sweep_takes_digits_and_stays_within_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("fewtok.training.memory._BYTES_PER_CHECKED", 200_000)
    (row,) = fewtok.sweep(texts=TEXTS, sizes=[280], digits=1, memory="500MB", output=tmp_path).sizes
    assert row["left_out"]["distinct"] > 0 and row["memory"] == 500_000_000
    assert str(fewtok.load(tmp_path / "280").split) == "words:digits=1"
    assert fewtok.verify(tmp_path / "280", texts=TEXTS).tokens == row["tokens"]
