"""`--balance` with groups and weights at their limits."""

import json
import math
from functools import partial

import pytest
from prose import prose

import fewtok
from fewtok import CheckFailed, InputError

RECORDS = [{"text": text, "lang": "en"} for text in prose(20)]
RECORDS += [{"text": text.upper(), "lang": "fr"} for text in prose(20)]
train = partial(fewtok.train, texts=RECORDS, vocab_size=280, max_passes=10, threads=1, balance="lang")


@pytest.mark.filterwarnings("ignore:The corpus", "error::RuntimeWarning")
@pytest.mark.parametrize("is_parallel", [False, True])
def test_a_group_without_pieces_does_not_steer_the_balance(is_parallel, tmp_path):
    records, parallel = [*RECORDS, {"text": "<|endoftext|>", "lang": "sv"}], tmp_path / "parallel"
    parallel.mkdir()
    for name, text in ("en", RECORDS[0]["text"]), ("fr", RECORDS[20]["text"]), ("sv", "other words"):
        (parallel / f"{name}.txt").write_text(text)
    tokenizer = train(texts=records, parallel=parallel if is_parallel else None)
    balance = tokenizer.provenance.balance
    assert (balance.groups["sv"].tokens, balance.groups["sv"].multiplier) == (0, 1024)
    assert is_parallel or (balance.groups["sv"].cost is None and math.isfinite(balance.worst_cost_bound))
    assert fewtok.verify(tokenizer, texts=records)


@pytest.mark.parametrize("weight", [3, 150.5, 1400, 1e6, 1e-5])
def test_multipliers_keep_the_ratio_that_was_given(weight):
    groups = train(weight={"en": weight}).provenance.balance.groups
    assert groups["en"].multiplier / groups["fr"].multiplier == pytest.approx(weight, rel=0.01)


def test_a_ratio_that_no_certificate_could_cover_is_refused():
    with pytest.raises(InputError, match="closer together"):
        train(weight={"en": 1e6, "fr": 1e-9})


def test_a_group_that_the_corpus_lacks_does_not_verify(tmp_path):
    train(weight={"en": 2}, output=tmp_path / "out")
    manifest = json.loads((file := tmp_path / "out" / "manifest.json").read_text())
    manifest["balance"]["groups"]["hi"] = manifest["balance"]["groups"]["en"]
    file.write_text(json.dumps(manifest))
    with pytest.raises(CheckFailed, match="other groups"):
        fewtok.verify(tmp_path / "out", texts=RECORDS)
