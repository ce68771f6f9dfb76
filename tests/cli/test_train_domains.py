import json
import random
from dataclasses import replace

import numpy as np
import pytest
from sequence_samples import fasta, fastq, random_reads

import fewtok
from fewtok import Certificate, CheckFailed
from fewtok.certificate import FILE_NAME

READS = random_reads(80, 40, letters="ACGT" * 20 + "N")
QUICK = ("--vocab-size", 40, "--threads", 1, "--max-passes", 30)


@pytest.fixture(scope="module")
def reads(tmp_path_factory):
    (path := tmp_path_factory.mktemp("reads") / "reads.fq").write_text(fastq(READS))
    return path


@pytest.fixture
def run(cli):
    def run(*args):
        result = cli(*args, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return run


def tokens_in(tokenizer, reads=READS):
    return sum(len(tokenizer.encode(bases)) for _, bases, _ in reads)


def learned(tokenizer):
    return {tokenizer.token_bytes(id).decode() for id in tokenizer.learned_ids}


@pytest.mark.parametrize("method", ["convex", "bpe", "quality"])
def test_each_method_trains_on_reads_and_verifies(run, reads, tmp_path, method):
    result = run("train", reads, "-o", tmp_path / "t", "--method", method, "--certify", *QUICK)
    tokenizer = fewtok.load(tmp_path / "t")
    assert (result["domain"], result["symbols"], tokenizer.vocab_size) == ("dna", 3200, 40)
    assert result["lower_bound"] <= result["tokens"] == tokens_in(tokenizer)
    assert not any("N" in token for token in learned(tokenizer))
    assert (result["objective"] is not None) == (result["alpha"] == 0.72) == (method == "quality")
    checked = run("verify", tmp_path / "t", reads)
    assert checked["lower_bound"] == result["lower_bound"]
    assert "bases encodes this corpus, split by sequence and at each N" in checked["scope"]


def test_alpha_zero_is_bpe_and_the_papers_score_is_the_ratio(reads):
    def merges(**options):
        return fewtok.train(reads, vocab_size=60, **options).merges.tolist()

    assert merges(method="quality", alpha=0) == merges(method="bpe") != merges(method="quality", alpha=8)
    paper = merges(method="quality", score="paper")
    assert paper == merges(method="quality", association="ratio") != merges(method="quality")


def test_the_summary_names_the_encoding_and_the_objective(cli, reads, tmp_path):
    said = cli("train", reads, "-o", tmp_path / "t", "--method", "quality", *QUICK).stdout
    assert "80 sequences, 3,200 bases" in said
    assert "alpha 0.72, association count, Phred+33" in said
    assert "likelihood -" in said


@pytest.mark.parametrize("stop", [{"max_passes": 1}, {"time_limit": 0}, {"gap": 500}, {}])
def test_convex_never_takes_more_tokens_than_bpe_whatever_stops_it(stop):
    sequences = [bases for _, bases, _ in random_reads(20, 400, seed=3)]
    ours, bpe = (
        fewtok.train(texts=sequences, domain="dna", vocab_size=128, max_token_length=32, threads=1, **options)
        for options in (stop, {"method": "bpe"})
    )
    assert fewtok.verify(ours, texts=sequences).tokens <= sum(len(bpe.encode(bases)) for bases in sequences)


def test_the_weighted_optimum_serves_the_reliable_reads(run, cli, tmp_path):
    good, bad = ("good", "ACCGTA", "IIIIII"), ("bad", "GGATCT", "$$$$$$")
    (path := tmp_path / "a.fq").write_text(fastq([good] * 4 + [bad] * 5))
    options = ("--vocab-size", 6, "--no-special", "--overwrite", "-o", tmp_path / "t")
    run("train", path, *options)
    assert learned(fewtok.load(tmp_path / "t")) == {"GGATCT"}
    result = run("train", path, "--alpha", 2, "--position-decay", 0, *options)
    assert learned(fewtok.load(tmp_path / "t")) == {"ACCGTA"}
    assert (result["tokens"], result["lower_bound"], result["gap_percent"]) == (34, None, None)
    assert result["weighted_tokens"] == pytest.approx(4 * 0.9999**2 + 30 * (1 - 10**-0.3) ** 2, abs=0.01)
    assert result["weighted_lower_bound"] == pytest.approx(result["weighted_tokens"], rel=0.002)

    checked = run("verify", tmp_path / "t", path)
    assert all(checked[key] == result[key] for key in ("tokens", "lower_bound", "weighted_lower_bound"))
    assert "weighted tokens" in checked["scope"]
    assert "Weighted bound" in cli("verify", tmp_path / "t", path).stdout
    path.write_text(fastq([good] * 4 + [("bad", "GGATCT", "$$$$$%")] * 5))
    assert cli("verify", tmp_path / "t", path).exit_code == 1


@pytest.mark.parametrize("change", [{"alpha": 0.5}, {"tokens": 1}, {"scale": 1}, None])
def test_verify_trusts_nothing_in_a_weighting(reads, tmp_path, change):
    fewtok.train(reads, vocab_size=20, alpha=1, max_passes=8).save(tmp_path / "t")
    certificate = Certificate.load(file := tmp_path / "t" / FILE_NAME)
    replace(certificate, weighting=change and replace(certificate.weighting, **change)).save(file, True)
    with pytest.raises(CheckFailed):
        fewtok.verify(tmp_path / "t", reads)


def test_text_takes_quality_from_a_field(run, tmp_path):
    records = [{"text": "zebra", "q": 1.0}] * 4 + [{"text": "qxjkw", "q": 0.2}] * 5
    (path := tmp_path / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    options = ("--vocab-size", 258, "--quality-field", "q", "--overwrite", "-o", tmp_path / "t")
    assert run("train", path, "--method", "quality", *options)["alpha"] == 1.15
    assert next(iter(learned(fewtok.load(tmp_path / "t")))) in "zebra"
    result = run("train", path, "--alpha", 1, *options)
    assert (result["tokens"], result["weighted_tokens"]) == (29, pytest.approx(9, abs=0.01))
    assert run("verify", tmp_path / "t", path)["weighted_tokens"] == result["weighted_tokens"]


def test_a_share_of_the_reads_is_held_out(run, reads, tmp_path):
    result = run("train", reads, "-o", tmp_path / "t", "--holdout", "30%", "--alpha", 1, *QUICK)
    held = result["holdout"]
    assert held["documents"] + result["documents"] == 80
    assert held["tokens"] + result["tokens"] == tokens_in(fewtok.load(tmp_path / "t"))
    assert run("verify", tmp_path / "t", reads)["tokens"] == result["tokens"]


def test_another_file_is_held_out(run, reads, tmp_path):
    (other := tmp_path / "other.fa").write_text(fasta(others := random_reads(9, seed=1, letters="acgt")))
    held = run("train", reads, "-o", tmp_path / "t", "--method", "quality", "--holdout", other, *QUICK)[
        "holdout"
    ]
    assert held["tokens"] == tokens_in(fewtok.load(tmp_path / "t"), others)
    assert held["bpe_tokens"] == tokens_in(fewtok.train(reads, vocab_size=40, method="bpe"), others)


def test_counts_of_reads_train_merge_and_verify(run, reads, tmp_path):
    for name, part in ("a", READS[:30]), ("b", READS[30:]):
        (tmp_path / f"{name}.fq").write_text(fastq(part))
    assert run("count", tmp_path / "a.fq", "-o", tmp_path / "a.counts")["symbols"] == 1200
    run("count", tmp_path / "a.counts", tmp_path / "b.fq", "-o", tmp_path / "all.counts")
    assert fewtok.Counts.load(tmp_path / "all.counts").digest() == fewtok.count(reads).digest()
    run("train", tmp_path / "all.counts", "-o", tmp_path / "t", *QUICK)
    direct = fewtok.train(fewtok.count(reads), vocab_size=40, max_passes=30)
    assert np.array_equal(fewtok.load(tmp_path / "t").tokens.values, direct.tokens.values)
    assert run("verify", tmp_path / "t", reads) == run("verify", tmp_path / "t", tmp_path / "all.counts")
    with pytest.raises(fewtok.InputError, match="counts hold no qualities"):
        fewtok.train(tmp_path / "all.counts", vocab_size=40, method="quality")


def test_a_market_keeps_its_bins_through_counts_and_verify(run, cli, tmp_path):
    rng, price, rows = random.Random(0), 100.0, ["time,open,high,low,close,volume"]
    for minute in range(600):
        start, price = price, round(price + rng.choice([-0.1, 0, 0.1]), 1)
        high, low = max(start, price) + 0.1, min(start, price) - 0.1
        rows.append(f"{1700000000 + 60 * minute},{start},{high:.1f},{low:.1f},{price},{rng.randint(1, 9)}")
    (bars := tmp_path / "bars.csv").write_text("\n".join(rows))
    counts = fewtok.count(bars)
    counts.save(tmp_path / "bars.counts")
    options = (
        "--vocab-size",
        counts.alphabet_size + 4,
        "--max-passes",
        8,
        "--overwrite",
        "-o",
        tmp_path / "t",
    )
    for source, more in (tmp_path / "bars.counts", ()), (bars, ("--alpha", 1)):
        result = run("train", source, *options, *more)
        assert result["domain"] == "market"
        assert fewtok.load(tmp_path / "t").alphabet.to_json() == counts.alphabet
        assert run("verify", tmp_path / "t", bars)["tokens"] == result["tokens"]
    assert run("train", bars, "--method", "quality", *options)["objective"]["quality"] > 0
    assert "later events" in cli("train", bars, "--holdout", 0.1, *options).stderr


def test_a_pipe_is_dna_if_it_is_called_so(cli, tmp_path):
    options = ("-o", tmp_path / "t", "--overwrite", "--vocab-size", 260, "--method", "bpe")
    assert "give --domain dna" in cli("train", "-", *options, stdin=fastq(READS)).stderr
    assert "3,200 bases" in cli("train", "-", "--domain", "dna", *options, stdin=fastq(READS)).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--method", "bpe", "--alpha", 1), "bpe ignores quality"),
        (("--association", "pmi"), "--association belongs to --method quality"),
        (("--method", "quality", "--score", "paper", "--association", "pmi"), "has the association ratio"),
        (("--alpha", -1), "--alpha is -1"),
        (("--split", "gpt2"), "--split is for text"),
        (("--quality-field", "q"), "belongs to --domain text"),
        (("--domain", "rna"), "Choose from text, dna, market"),
        (("--report", "report.html"), "fewtok compare --report"),
        (("--vocab-size", 5), "The 5 symbols and 1 special"),
    ],
)
def test_options_that_cannot_work_are_refused(cli, reads, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    result = cli("train", reads, "-o", "t", *QUICK, *options)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr


def test_a_quality_flag_without_a_use_is_pointed_out(reads):
    with pytest.warns(fewtok.FewtokWarning, match="--phred has no effect"):
        fewtok.train(reads, vocab_size=20, method="bpe", phred=33)


def test_a_label_without_tuning_is_pointed_out(cli, reads):
    assert "It belongs to tune." in cli("train", reads, "--label-field", "file").stderr


def test_a_vocabulary_that_memorises_its_reads_is_pointed_out(cli, reads, tmp_path):
    def said(size):
        return cli(
            "train", reads, "-o", tmp_path, "--method", "bpe", "--vocab-size", size, "--overwrite"
        ).stderr

    assert "memorise this data" in said(900)
    assert "memorise" not in said(40)


@pytest.mark.parametrize("written", ["1k", "1kb", "1,000", "1e3"])
def test_a_sample_is_given_as_people_write_it(run, reads, tmp_path, written):
    assert (
        run("train", reads, "-o", tmp_path, "--method", "bpe", *QUICK, "--sample-bases", written)["symbols"]
        == 1000
    )
