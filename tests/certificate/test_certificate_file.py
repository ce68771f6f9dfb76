from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fewtok
from fewtok.certificate import Certificate
from fewtok.certificate.check import check, issue
from fewtok.runtime import array_files
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import DamagedFile

FIXTURE = Path(__file__).parents[1] / "fixtures" / "certificate-v1.safetensors"


def test_version_1_opens_and_still_proves_its_bound():
    certificate = Certificate.load(FIXTURE)
    counts = fewtok.Counts.from_mapping({b"banana": 5, b"bandana": 3, b"nab": 2})
    vocabulary = Ragged.of_bytes([*(bytes([byte]) for byte in range(256)), b"banana", b"bandana"])
    check(certificate, counts, vocabulary, 14)
    assert (certificate.tokens, certificate.lower_bound, certificate.gap_percent) == (14, 14, 0)
    assert b"banana" not in FIXTURE.read_bytes()


def test_version_3_opens_and_states_the_spellings_that_it_leaves_out():
    certificate = Certificate.load(FIXTURE.with_name("certificate-v3.safetensors"))
    counts = fewtok.Counts.from_mapping({b"banana": 5, b"bandana": 3, b"nab": 2}, split="words")
    vocabulary = Ragged.of_bytes([*(bytes([byte]) for byte in range(256)), b"banana", b"bandana"])
    check(certificate, replace(counts, specials={"<s>": 9}), vocabulary, 14)
    assert "without its 9 spellings of '<s>'" in certificate.scope
    with pytest.raises(fewtok.CheckFailed, match="other special tokens"):
        check(certificate, counts, vocabulary, 14)


def test_saving_and_loading_change_nothing(tmp_path):
    certificate = Certificate.load(FIXTURE)
    certificate.save(tmp_path / "copy")
    copy = Certificate.load(tmp_path / "copy")
    assert copy.summary() == certificate.summary()
    assert np.array_equal(copy.prices.values, certificate.prices.values)


@pytest.mark.parametrize(
    "change", [{"tokens": "14"}, {"positions": 17}, {"positions": 2**60}, {"slots": None}]
)
def test_a_header_that_does_not_fit_is_refused(tmp_path, change):
    _, header, arrays = array_files.read(FIXTURE, "certificate", 1)
    (tmp_path / "odd").write_bytes(array_files.pack("certificate", 1, header | change, arrays))
    with pytest.raises(DamagedFile, match="odd is damaged"):
        Certificate.load(tmp_path / "odd")


@pytest.mark.parametrize(
    "words", [{"split": "gpt2"}, {"unit": "characters"}, {"conditions": ("It holds for any corpus.",)}]
)
def test_a_file_cannot_choose_the_words_of_its_scope(words):
    counts = fewtok.Counts.from_mapping({b"banana": 5, b"bandana": 3, b"nab": 2}, split="words")
    vocabulary = Ragged.of_bytes([*(bytes([byte]) for byte in range(256)), b"banana", b"bandana"])
    certificate = issue(counts, vocabulary, 14, Certificate.load(FIXTURE).prices)
    check(certificate, counts, vocabulary, 14)
    with pytest.raises(fewtok.CheckFailed, match=r"split rule|conditions"):
        check(replace(certificate, **words), counts, vocabulary, 14)
