import json
import re
from pathlib import Path

import numpy as np
import pytest
from markets import made_up_book, read, write

import fewtok
from fewtok.domains import corpus_for
from fewtok.domains.market import Bins, describe
from fewtok.domains.market.steps import CANCEL, LIMIT, TRADE, measure

BOOK = "bitstamp_btcusd_2015-05-01_book20.csv.zst"


def run(cli, *args):
    result = cli(*args, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def folder(cli, tmp_path_factory):
    place = tmp_path_factory.mktemp("market")
    book = write(place / "book.csv", made_up_book(3001, 0))
    run(cli, "train", book, "-o", place / "tokens", "--vocab-size", 7550, "--method", "quality")
    return place / "tokens"


@pytest.mark.parametrize(
    ("name", "symbols", "method"),
    [(BOOK, 1002, "quality"), (BOOK, 1002, "convex"), ("ohlcv_goog_1d.csv", 2147, "quality")],
)
def test_a_real_file_goes_to_a_tokenizer_and_to_ids(cli, data, tmp_path, name, symbols, method):
    file, folder = data / "market" / name, tmp_path / "tokens"
    trained = run(cli, "train", file, "-o", folder, "--vocab-size", 7550, "--method", method)
    assert trained["domain"] == "market"
    assert 7501 < trained["vocab_size"] <= 7550  # long tokens may cover so short a file before ids run out
    run(cli, "encode", folder, file, "-o", tmp_path / "ids", "--format", "datatrove")
    tokenizer = fewtok.load(folder)
    ids = np.concatenate([np.fromfile(shard, "<u2") for shard in sorted((tmp_path / "ids").rglob("*.ds"))])
    assert np.sum(ids != tokenizer.eos_id) == trained["tokens"] < symbols
    spelled = "".join(document.text for document in corpus_for(tokenizer.alphabet, file).documents())
    assert tokenizer.decode(ids, skip_special=True) == spelled
    assert len(spelled) == symbols


def test_memorising_a_short_file_is_pointed_out(folder):
    with pytest.warns(fewtok.FewtokWarning, match="memorise this data.*--method bpe or quality"):
        fewtok.train(folder.parent / "book.csv", vocab_size=7510, max_passes=10)


def test_bars_read_as_text_are_refused_by_their_header(cli, data, tmp_path):
    result = cli("count", data / "market/ohlcv_goog_1d.csv", "--domain", "text", "-o", tmp_path / "c")
    assert re.search("line 1: no field .* 'Open', 'High'", result.stderr)


def test_real_orders_and_trades_are_refused_with_what_is_needed(cli, data, tmp_path):
    files = [*(data / "market").glob("*_orders.csv.zst"), *(data / "market").glob("*_trades.csv")]
    assert len(files) == 4
    for file in files:
        result = cli("train", file, "-o", tmp_path / "tokens", "--vocab-size", 8000)
        assert result.exit_code == 2
        assert re.search("lists single orders or trades.*book snapshots", result.stderr)


def test_guessed_events_agree_with_the_real_trades(data):
    (book,) = read(data / "market" / BOOK)
    trades = np.loadtxt(data / "market" / "bitstamp_btcusd_2015-05-01_trades.csv", str, delimiter=",")
    traded = np.diff(np.searchsorted(trades[1:, 0].astype(int) * 10**6, book.times, "right")) > 0
    guesses = measure(book, 1).event
    shares = [traded[guesses == event].mean() for event in (TRADE, CANCEL, LIMIT)]
    assert shares == pytest.approx([0.76, 0.34, 0.005], abs=0.005)


def test_a_vocabulary_below_the_alphabet_is_refused(cli, folder, tmp_path):
    result = cli("train", folder.parent / "book.csv", "-o", tmp_path / "tokens", "--vocab-size", 1024)
    assert result.exit_code == 2
    assert "7,500 symbols" in result.stderr


def test_inspect_says_what_a_token_means(cli, folder):
    tokenizer = fewtok.load(folder)
    events = [line for symbol in tokenizer.tokens[7500] for line in describe(tokenizer, symbol)]
    assert len(events) == 2
    assert events[0].startswith("mid ")
    chosen = run(cli, "inspect", folder, "--id", 7500, "--id", tokenizer.eos_id)["chosen"]
    assert [token["events"] for token in chosen] == [events, []]
    assert f"- {events[1]}\n" in cli("inspect", folder, "--id", 7500).stdout
    assert [cli("inspect", folder, "--id", id).exit_code for id in (-1, 7550)] == [2, 2]


def test_encode_refuses_damaged_bins(cli, folder, tmp_path):
    tokenizer = fewtok.load(folder)
    assert Bins.of(tokenizer.alphabet).ticks == {"": 0.01}
    tokenizer.alphabet.settings["imbalance"].reverse()
    tokenizer.save(tmp_path / "damaged")
    result = cli(
        "encode",
        tmp_path / "damaged",
        folder.parent / "book.csv",
        "-o",
        tmp_path / "ids",
        "--format",
        "datatrove",
    )
    assert result.exit_code == 2
    assert "'imbalance' is missing or wrong" in result.stderr


def test_the_manual_s_example_runs(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    write(Path("february.csv"), made_up_book(501, 1))
    page = (Path(__file__).parents[3] / "docs" / "dna-and-markets.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert (names["features"].shape, names["targets"].shape) == ((100, 8), (100,))
