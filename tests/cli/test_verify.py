import json
import shutil
from dataclasses import replace

import pytest
from prose import PROSE

from fewtok.certificate import FILE_NAME, PRICE_SCALE, Certificate


@pytest.fixture(scope="module")
def trained(cli, tmp_path_factory):
    root = tmp_path_factory.mktemp("verify")
    (root / "corpus.txt").write_text(PROSE)
    for name, size in ("ours", 400), ("other", 380):
        assert cli("train", root / "corpus.txt", "-o", root / name, "--vocab-size", size).exit_code == 0
    return root


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained / "ours", tmp_path / "ours")


@pytest.fixture
def fails(cli, trained, folder):
    def run(message, corpus=trained / "corpus.txt"):
        result = cli("verify", folder, corpus, "--json")
        assert (result.exit_code, result.stdout) == (1, "")
        assert message in result.stderr

    return run


def forge(folder, change):
    """Rewrite the certificate, with a checksum that matches."""
    change(Certificate.load(folder / FILE_NAME)).save(folder / FILE_NAME, overwrite=True)


def test_a_true_certificate_passes_from_the_corpus_or_its_counts(cli, trained, folder, tmp_path):
    cli("count", trained / "corpus.txt", "-o", tmp_path / "corpus.counts")
    for corpus in trained / "corpus.txt", tmp_path / "corpus.counts":
        result = cli("verify", folder, corpus, "--json")
        assert result.exit_code == 0
        assert json.loads(result.stdout).items() >= Certificate.load(folder / FILE_NAME).summary().items()
    assert "No vocabulary with up to 143 learned tokens" in cli("verify", folder, corpus).stdout


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:], lambda b: b""]
)
def test_a_damaged_file(folder, fails, damage):
    (folder / FILE_NAME).write_bytes(damage((folder / FILE_NAME).read_bytes()))
    fails("damaged")


def test_a_price_above_one(folder, fails):
    def change(certificate):
        values = certificate.prices.values.copy()
        values[5] = PRICE_SCALE + 1
        return replace(certificate, prices=replace(certificate.prices, values=values))

    forge(folder, change)
    fails("outside -8 to 1")


def test_a_raised_bound(folder, fails):
    forge(folder, lambda certificate: replace(certificate, lower_bound=certificate.lower_bound + 1))
    fails("its prices prove")


def test_a_lowered_token_count(folder, fails):
    forge(folder, lambda certificate: replace(certificate, tokens=certificate.tokens - 1))
    fails("the tokenizer takes")


@pytest.mark.parametrize("scope", [{"slots": 142}, {"max_length": 3}])
def test_a_bound_for_lesser_vocabularies(folder, fails, scope):
    forge(folder, lambda certificate: replace(certificate, prices=replace(certificate.prices, **scope)))
    fails("The bound is for")


@pytest.mark.parametrize("name", [FILE_NAME, "tokenizer.json", "fewtok.json"])
def test_another_vocabulary(trained, folder, fails, name):
    shutil.copy(trained / "other" / name, folder)
    fails("another vocabulary")


@pytest.mark.parametrize("form", ["{}/fewtok.json", "file://{}", "file://{}/fewtok.json"])
def test_the_whole_folder_is_checked_however_it_is_named(cli, trained, folder, form):
    command = "verify", form.format(folder), trained / "corpus.txt"
    assert cli(*command).exit_code == 0
    shutil.copy(trained / "other" / "tokenizer.json", folder)
    result = cli(*command)
    assert result.exit_code == 1
    assert f"{folder}: tokenizer.json is damaged, or holds another vocabulary" in result.stderr


def test_faults_in_how_a_domain_was_read_name_their_files(cli, tmp_path):
    reads, counts, folder = tmp_path / "reads.fasta", tmp_path / "reads.counts", tmp_path / "out"
    reads.write_text(">a\nACGTACGTTTGACGT\n>b\nTTGACGTACG\n")
    cli("count", reads, "-o", counts)
    cli("train", reads, "-o", folder, "--vocab-size", 8)
    saved = json.loads((folder / "manifest.json").read_text())
    for change, corpus, code, place in [
        ({"domain": {"name": "dna", "options": {"colour": 1}}}, reads, 1, folder),
        ({"domain": {"name": "market", "options": {}}}, reads, 1, folder),
        ({"holdout": {"share": 0.5}}, counts, 2, counts),
    ]:
        (folder / "manifest.json").write_text(json.dumps(saved | change))
        result = cli("verify", folder, corpus)
        assert result.exit_code == code
        assert str(place) in result.stderr
        assert "manifest.json" in result.stderr


def test_another_corpus(fails, tmp_path):
    (tmp_path / "more.txt").write_text(PROSE + " the")
    fails("another corpus", tmp_path / "more.txt")


def test_no_certificate_is_bad_input(cli, trained, folder):
    (folder / FILE_NAME).unlink()
    result = cli("verify", folder, trained / "corpus.txt")
    assert result.exit_code == 2
    assert "no certificate" in result.stderr


def test_another_corpus_is_traced_to_its_files_or_its_options(cli, tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    for name in "abc":
        (data / f"{name}.jsonl").write_text(json.dumps({"text": f"the {name}", "title": name}))
    cli("train", data, "-o", tmp_path / "out", "--vocab-size", 258)
    assert "have not changed" in cli("verify", tmp_path / "out", data, "--text-field", "title").stderr
    (data / "a.jsonl").write_text('{"text": "edited"}')
    (data / "b.jsonl").unlink()
    (data / "README.md").write_text("Notes")
    run = cli("verify", tmp_path / "out", data)
    assert run.exit_code == 1
    assert run.stderr.splitlines()[-2:] == [
        "New or changed since training: 'README.md', 'a.jsonl'",
        "Missing or changed: 2 of the 3 inputs of training",
    ]
