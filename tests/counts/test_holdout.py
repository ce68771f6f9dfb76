import pytest
from prose import prose, sides

from fewtok import InputError, count
from fewtok.cli.numbers import share_or_inputs
from fewtok.counts.statistics import Needs
from fewtok.domains import open_domain
from fewtok.runtime.validation import as_number


@pytest.mark.parametrize("share", [0.02, 0.3, 0.98])
def test_each_document_goes_to_the_side_that_its_hash_names(share):
    texts = prose(200) + prose(20)
    kept, held = sides(texts, share)
    found, expected = open_domain(texts=texts).statistics(Needs(holdout=share)), count(texts=kept)
    assert (found.counts.digest(), found.counts.stats) == (expected.digest(), expected.stats)
    assert [text.decode() for batch in found.held_out for text in batch.to_bytes()] == held


def test_order_does_not_matter():
    texts = prose(100)
    assert count(texts=texts, holdout=0.3).digest() == count(texts=texts[::-1], holdout=0.3).digest()


@pytest.mark.parametrize(("share", "message"), [(1e-9, "took none"), (1 - 1e-9, "took all"), (1, "between")])
def test_a_share_that_leaves_one_side_empty_is_refused(share, message):
    with pytest.raises(InputError, match=message):
        count(texts=prose(5), holdout=share)


@pytest.mark.parametrize(("percent", "share"), [("4.1%", 0.041), ("0.7%", 0.007), ("1.1%", 0.011)])
def test_a_percentage_is_the_same_share_as_its_fraction(percent, share):
    assert as_number(percent) == share_or_inputs([percent]) == share
