"""Published tokenizers, extended."""

from itertools import islice

from transformers import AutoTokenizer, GPT2Tokenizer

import fewtok
from fewtok.corpus import Corpus


def test_gpt2_keeps_its_class_and_its_ids(hub, data, tmp_path):
    documents = Corpus(data / "multilingual.jsonl.zst").documents()
    hindi = [*islice((each.text[:2000] for each in documents if each.fields["lang"] == "hi"), 20)]
    result = fewtok.extend("distilbert/distilgpt2", texts=hindi[5:], add=100, output=tmp_path / "out")
    new, old = map(AutoTokenizer.from_pretrained, (tmp_path / "out", "distilbert/distilgpt2"))
    assert (type(new), len(new), new.unk_token_id, new.model_max_length) == (
        GPT2Tokenizer,
        50357,
        50256,
        1024,
    )
    texts = [*hindi[:5], "It's 2025.<|endoftext|>Hello  unbelievabilities"]
    assert new(texts)["input_ids"] == result.tokenizer.encode_batch(texts, allowed_special="all").tolist()
    assert new.encode(texts[-1]) == old.encode(texts[-1])
    assert len(new.encode(hindi[0])) < 0.6 * len(old.encode(hindi[0]))
