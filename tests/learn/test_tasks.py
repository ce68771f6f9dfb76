import json
import random
from types import SimpleNamespace

import numpy as np
import pytest
from small_models import SMALL, fresh, rows

from fewtok.corpus import Corpus
from fewtok.learn.evaluation.tasks import TASKS, MinimalPairs, training_memory, with_typos
from fewtok.learn.passages import sample
from fewtok.runtime.errors import InputError


def passages(*texts):
    return sample(Corpus(texts=texts), 4096, 1e9, what="")


class Scripted:
    """Writes, a byte at a time, what `script` has for the prompt's first character."""

    settings = SMALL

    def __init__(self, script):
        self.script = script

    def write(self, prompts, choose):
        texts = [self.script[prompt[:1].decode()].encode() for prompt in prompts.to_bytes()]
        for at in range(100):
            yield [text[at : at + 1] or b"\n" for text in texts]


def cases(answers):
    return passages(*(f"{key * 20} {answer}." for key, answer in answers.items()))


def test_a_guess_must_spell_the_word_and_end_it():
    answers = {"a": "the", "b": "the", "c": "the", "d": "книга", "e": "owl", "f": "middling"}
    script = {"a": " the cat", "b": " there", "c": ", the", "d": " книга,", "e": " ow", "f": " middling"}
    task = TASKS["next-word"](cases(answers), passages("the " * 46 + "книга " * 10 + "middling " * 11))
    assert task.cases == {"next_word_percent": 6, "rare_word_percent": 2, "frequent_word_percent": 3}
    assert list(task.run(Scripted(script)).values()) == pytest.approx([50, 50, 100 / 3])


def test_numbers_are_judged_by_parse_exponent_and_error():
    answers = {"a": "1,000", "b": "1999", "c": "0.05", "d": "12", "e": "7", "f": "0", "g": "3rd", "h": "0,0"}
    script = {"a": " 999, or", "b": " 1999.", "c": " 0.08 ", "d": " twelve", "e": " 7th"}
    task = TASKS["numbers"](cases(answers), None)
    assert task.cases == {"number_parse_percent": 5}
    assert list(task.run(Scripted(script)).values()) == pytest.approx([60, 200 / 3, 0.1])
    assert list(task.run(Scripted(dict.fromkeys("abcde", " " + "1" * 90))).values()) == [0, None, None]


def test_typos_touch_the_inside_of_a_fifth_of_the_longer_words():
    words = with_typos("the éclair " * 2000, random.Random(0)).split()
    changed = [word for word in words if word not in ("the", "éclair")]
    assert 350 < len(changed) < 450
    assert set(changed) == {"élair", "écair", "éclir", "élcair", "écalir", "écliar"}


def test_minimal_pairs_compare_whole_sentences_and_ties_count_half():
    by_length = SimpleNamespace(bits=lambda texts: texts.lengths.astype(np.float64))
    pairs = MinimalPairs(["a", "a", "ab", "abc"], ["ab", "abc", "ba", "a"])
    assert pairs.run(by_length) == {"blimp_percent": 62.5}


def test_blimp_is_read_as_published(data, tmp_path):
    assert MinimalPairs.read(data / "eval" / "blimp_100.jsonl.zst").cases == {"blimp_percent": 6700}
    records = [{"sentence_good": "a", "sentence_bad": "b"}, {"sentence_good": "c"}]
    (tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, records)))
    with pytest.raises(InputError, match=r"pairs\.jsonl, line 2: there is no sentence_bad"):
        MinimalPairs.read(tmp_path / "pairs.jsonl")
    (tmp_path / "pairs.csv").write_text("Sentence Good;Sentence Bad\na; b\n")
    assert MinimalPairs.read(tmp_path / "pairs.csv").bad.to_bytes() == [b"b"]


def test_training_memory_grows_with_the_batch():
    model = fresh("bytes")
    one, two, three = (training_memory(model, rows(*["x" * 64] * count)) for count in (1, 2, 3))
    assert 16 * model.parameter_count < one < two
    assert three - two == two - one
