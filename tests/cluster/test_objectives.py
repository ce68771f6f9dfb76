"""The commands that solve or verify an objective give the local result on a cluster."""

import pytest

import fewtok

LIMITS = {"min_documents": 2, "max_passes": 20}
AIMS = {"phrases": True, "robust": True, "alpha": 1, "missing_quality": 0.5}
AIMS |= {"balance": "file", "weight": {"more/0.txt": 3}}


@pytest.mark.filterwarnings("ignore::fewtok.FewtokWarning")
def test_composed_aims_train_and_verify(address, corpus, contents, tmp_path, monkeypatch):
    monkeypatch.setattr("fewtok.training.memory._MAX_SAMPLE", 40_000)  # so that a second pass counts tokens
    for name, scheduler in ("here", None), ("there", address):
        fewtok.train(corpus, output=tmp_path / name, vocab_size=320, scheduler=scheduler, **AIMS, **LIMITS)
    assert contents(tmp_path / "here") == contents(tmp_path / "there")
    verified = fewtok.verify(tmp_path / "here", corpus, scheduler=address)
    assert any("a sample of" in condition for condition in verified.conditions)


def test_extend_sweep_and_certify(address, corpus, tokenizer):
    def results(**options):
        return (
            fewtok.extend(tokenizer, corpus, add=20, **LIMITS, **options).to_json(),
            fewtok.sweep(corpus, sizes=[280, 300], gap=2, holdout=0.2, **options).sizes,
            fewtok.certify(tokenizer, corpus, max_passes=20, **options).to_json(),
        )

    assert results(scheduler=address) == results()
