import random

import pytest
from prose import prose

from fewtok.counts.text_samples import Excerpts
from fewtok.runtime.arrays import Ragged
from fewtok.training.messages import held_out_verdict
from fewtok.training.result import HeldOut


def excerpts_of(texts, batch_size, most=5):
    excerpts = Excerpts(most)
    for start in range(0, len(texts), batch_size):
        excerpts.add_texts(Ragged.of_bytes(text.encode() for text in texts[start : start + batch_size]))
    return excerpts.texts


def test_excerpts_are_whole_words_of_the_text_in_any_order():
    texts = [" ".join(prose(6, seed)) for seed in range(30)] + [f"scrap {n}" for n in range(300)]
    picked = excerpts_of(texts, 7)
    assert picked == excerpts_of(texts[::-1] + texts, 100)
    assert len(set(picked)) == 5
    for excerpt in picked:
        assert not excerpt.startswith("scrap")
        assert any(f" {excerpt} " in f" {text} " for text in texts)


def test_one_long_document_without_spaces_gives_several_excerpts():
    chance = random.Random(0)
    text = "a" + "".join(chr(chance.randint(0x4E00, 0x9000)) for _ in range(5000))
    picked = excerpts_of([text], 1)
    assert len(set(picked)) == 5
    assert all(excerpt in text and len(excerpt) > 100 for excerpt in picked)


@pytest.mark.parametrize(
    ("change", "ends", "said"),
    [
        (-2.0, [-3.0, -1.0], "2.0% fewer tokens than BPE (95% interval −3.00% to −1.00%)"),
        (0.5, [0.2, 0.8], "0.50% more tokens than BPE (95%"),
        (-0.1, [-0.3, 0.1], "which may be chance"),
        (0.0, None, "as many tokens as BPE (too few documents"),
    ],
)
def test_losses_ties_and_doubts_are_said(change, ends, said):
    assert said in held_out_verdict(HeldOut(1, 9, 3, 2, 3, 2, change, ends).to_json())
