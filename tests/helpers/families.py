"""Small tokenizers in the layouts of the pretrained families, built by their own libraries and classes."""

import functools
import io
import json

import sentencepiece
import tokenizers
import transformers
from prose import prose
from tokenizers import pre_tokenizers, processors

from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import BYTE_CHARACTERS

BYTE_LEVEL = ("gpt2", "roberta", "smollm2", "qwen2", "llama3")
SENTENCEPIECE = ("llama2", "mistral", "gemma")
TEXTS = [*prose(60), "a\n\n  b    c 2025\n\n" * 9, "the quick brown fox jumps over a lazy dog, café" * 3]


@functools.cache
def _merges():
    learner = tokenizers.Tokenizer(tokenizers.models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=340, initial_alphabet=[*BYTE_CHARACTERS], show_progress=False
    )
    learner.train_from_iterator(TEXTS, trainer)
    return [*map(tuple, json.loads(learner.to_str())["model"]["merges"])]


def _vocab(*first, lacking="", more=()):
    names = [
        *first,
        *(name for name in BYTE_CHARACTERS if name not in lacking),
        *map("".join, _merges()),
        *more,
    ]
    return {name: id for id, name in enumerate(names)}


def _generic(vocab, merges, *stages, **model):
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, merges, **model))
    backend.pre_tokenizer, backend.decoder = (
        pre_tokenizers.Sequence([*stages]),
        tokenizers.decoders.ByteLevel(),
    )
    return backend


def gpt2(**settings):
    return transformers.GPT2Tokenizer(_vocab(more=["<|endoftext|>"]), _merges(), **settings)


def roberta():
    mask = tokenizers.AddedToken("<mask>", lstrip=True, special=True)
    vocab = _vocab("<s>", "<pad>", "</s>", "<unk>", more=["madeupword", "<mask>"])
    return transformers.RobertaTokenizer(vocab, _merges(), mask_token=mask)


def smollm2():
    specials = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    stages = pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend = _generic(_vocab(*specials, lacking=BYTE_CHARACTERS[4]), _merges(), *stages)
    backend.add_special_tokens(specials)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|im_end|>")


def qwen2():
    tokenizer = transformers.Qwen2Tokenizer(_vocab(), _merges())
    tokenizer.add_tokens(["<think>", "</think>"])
    return tokenizer


def llama3():
    """As it is converted from ranks: a merge for every way to cut a token in two, and the look-up."""
    vocab = _vocab(more=["Ġzorblax"])
    cuts = ((name[:cut], name[cut:]) for name in vocab for cut in range(1, len(name)))
    backend = _generic(
        vocab,
        [pair for pair in cuts if vocab.keys() >= set(pair)],
        pre_tokenizers.Split(tokenizers.Regex(SplitRule.of("llama3").pattern), "isolated"),
        pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ignore_merges=True,
    )
    backend.add_special_tokens([bos := "<|begin_of_text|>", "<|end_of_text|>"])
    backend.post_processor = processors.TemplateProcessing(f"{bos} $A", special_tokens=[(bos, len(vocab))])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token=bos)


@functools.cache
def sentencepiece_model(family):
    own = {"add_dummy_prefix": False, "user_defined_symbols": ["\n", "\n\n"]} if family == "gemma" else {}
    own |= {"bos_piece": "<bos>", "eos_piece": "<eos>", "pad_id": 3} if own else {}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS),
        model_writer=(model := io.BytesIO()),
        model_type="bpe",
        vocab_size=400,
        byte_fallback=True,
        split_digits=True,
        character_coverage=1,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        minloglevel=2,
        **own,
    )
    return model.getvalue()


def save(family, folder):
    if family in BYTE_LEVEL:
        globals()[family]().save_pretrained(folder)
        return folder
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.model").write_bytes(sentencepiece_model(family))
    kind = transformers.GemmaTokenizer if family == "gemma" else transformers.LlamaTokenizer
    tokenizer = kind.from_pretrained(folder, add_bos_token=True)
    tokenizer.save_pretrained(folder)
    config = json.loads((folder / "tokenizer.json").read_bytes())
    if family == "llama2":  # as it was published, before Metaspace had `prepend_scheme`
        steps = [
            {"type": "Prepend", "prepend": "▁"},
            {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        ]
        config |= {"normalizer": {"type": "Sequence", "normalizers": steps}, "pre_tokenizer": None}
    for token in config["added_tokens"]:
        token["special"] &= "\n" not in token["content"]
    (folder / "tokenizer.json").write_text(json.dumps(config))
    return folder
