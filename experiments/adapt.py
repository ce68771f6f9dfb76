"""Pretrained models with new tokens: `fewtok adapt` beside continued BPE with mean rows.

    python -m experiments.adapt DATA [--model NAME] [--corpus hi]... [--add N] [--minutes M]

DATA and its held-out fifths are those of experiments/extend.py. Prints the table in README.md. A chat model
also answers English requests, greedily, before and after. Some are from DATA's parallel_news.jsonl.zst and
eval/gsm8k_test.jsonl.zst.
"""

import argparse
import random
import tempfile
import time
import warnings
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import fewtok
from experiments.extend import CORPORA, WITH_MARKS, change, corpus, english
from fewtok.corpus import Corpus, ReadOptions
from fewtok.corpus.sources import source_of_texts
from fewtok.learn.adapt import run
from fewtok.learn.adapt.pretrained import Pretrained
from fewtok.learn.adapt.scoring import MAX_HELD_OUT_BYTES, Score, hold_out, read_documents, scores
from fewtok.learn.device import pick_device, torch_threads

COLUMNS = ("Corpus", "Method", "Held-out tokens", "Bits per byte", "English, bits per byte", "Trained on")
CHATS = (
    "What is the capital of France?",
    "Name three rivers.",
    "Write a line of Python that reverses a list.",
    "Why is the sky blue?",
    "Say hello in a formal way.",
    "Who wrote War and Peace?",
)
NAMES = (
    "Who wrote Dead Souls?", "Who wrote Fathers and Sons?", "Who wrote The Gulag Archipelago?",
    "Who composed The Rite of Spring?", "Who followed Stalin?", "Who led the Bolsheviks?",
    "Which dynasty ruled Russia until 1917?", "Where does the Trans-Siberian Railway end?",
    "Which teams play football in Moscow?", "What is the highest peak of the Caucasus?",
    "Who was the first woman in space?", "Which reactor exploded in 1986?", "Who invented Tetris?",
    "What do Russians eat for breakfast?", "Who wrote the Ramayana?", "Who built the Taj Mahal?",
    "Who was India's first prime minister?", "Which cities lie on the Ganges?", "What is Diwali?",
    "Who are the stars of Bollywood?", "Who wrote Gitanjali?", "Which spices go into a curry?",
    "Who are India's best cricketers?", "Who are the heroes of the Mahabharata?",
)  # fmt: skip
SUMS, FROM_EACH_FILE = 24, 48
ANSWER_TOKENS, BATCH = 32, 24


def requests(data: Path) -> dict[str, list[str]]:
    chance = random.Random(0)
    news = Corpus(data / "parallel_news.jsonl.zst").documents()
    problems = Corpus(data / "eval/gsm8k_test.jsonl.zst", options=ReadOptions(text_field="question"))
    return {
        "chats": [*CHATS],
        "sums": [f"What is {chance.randint(2, 99)} + {chance.randint(2, 99)}?" for _ in range(SUMS)],
        "questions on Russia and India": [*NAMES],
        "news sentences": chance.sample([d.text for d in news if d.fields["lang"] == "eng"], FROM_EACH_FILE),
        "word problems": chance.sample([each.text for each in problems.documents()], FROM_EACH_FILE),
    }


def mean_rows(args: argparse.Namespace, train: list[str], held: list[str], ordinary: list[str], **extension):
    """Scored on the passages that `adapt` scores."""
    usual = read_documents(Corpus(texts=ordinary), run.MAX_ORDINARY_BYTES, "ordinary")
    texts = {
        "new": read_documents(Corpus(texts=held), MAX_HELD_OUT_BYTES, "held-out"),
        "ordinary": hold_out(usual, run.HELD_OUT_ORDINARY, "ordinary")[1],
    }
    extended = fewtok.extend(args.model, texts=train, continued_bpe=True, **extension)
    model = Pretrained(args.model, pick_device(args.device))
    model.resize(extended.old_ids, extended.base_size)
    return scores(model, extended.tokenizer, texts, args.test_bytes, "Scoring")


def answers(name: str | Path, prompts: list[str]) -> dict[str, str]:
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    prompts, found = sorted(prompts, key=len), []
    for first in range(0, len(prompts), BATCH):
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts[first : first + BATCH]]
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        ids = model.generate(**inputs, max_new_tokens=ANSWER_TOKENS, do_sample=False)
        found += tokenizer.batch_decode(ids[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
    return dict(zip(prompts, found, strict=True))


def print_row(name: str, method: str, found: dict[str, Score], base: dict[str, Score], trained: str) -> None:
    def cell(text: str, key: str, style: str) -> str:
        value, before = getattr(found[text], key), getattr(base[text], key)
        return format(value, style) + ("" if found is base else f" ({change(value, before)})")

    bits = (cell(text, "bits_per_byte", ".3f") for text in ("new", "ordinary"))
    print(f"| {' | '.join([name, method, cell('new', 'tokens', ','), *bits, trained])} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--corpus", action="append", choices=CORPORA)
    parser.add_argument("--add", type=int, default=2000)
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--train-tokens", type=int)
    parser.add_argument("--test-bytes", type=int, default=32_000)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--device")
    parser.add_argument("--keep", type=Path, help="a folder for the adapted chat models")
    args = parser.parse_args()
    warnings.simplefilter("ignore", fewtok.FewtokWarning)
    ordinary, groups = english(args.data)[0], requests(args.data)
    options = {key: getattr(args, key) for key in ("minutes", "train_tokens", "test_bytes", "device")}
    prompts, remarks = [prompt for group in groups.values() for prompt in group], []

    print(f"{args.model}, with {args.add:,} tokens\n\n| {' | '.join(COLUMNS)} |\n|---|---|{'--:|' * 4}")
    with torch_threads(args.threads), tempfile.TemporaryDirectory() as folder:
        old = AutoTokenizer.from_pretrained(args.model).chat_template and answers(args.model, prompts)
        for name in args.corpus or ("hi", "ru", "code"):
            (train, held), title, started = corpus(args.data, name), CORPORA[name], time.process_time()
            extension = {"add": args.add, "split": "marks" if name in WITH_MARKS else None}
            extension["threads"] = args.threads
            result = fewtok.adapt(
                args.model,
                texts=train,
                test=source_of_texts(held),
                ordinary=[source_of_texts(ordinary)],
                progress=True,
                **extension | options,
            )
            seconds, history, base = time.process_time() - started, result.history, result.before
            print_row(title, "The base", base, base, "–")
            baseline = mean_rows(args, train, held, ordinary, **extension)
            print_row(title, "Continued BPE, mean rows", baseline, base, "–")
            print_row(title, "`adapt`", result.after, base, f"{history.tokens:,} tokens")
            remarks.append(f"{title}: the whole of `adapt` took {seconds:.0f} CPU seconds.")
            if old:
                result.save(path := Path(args.keep or folder, name))
                new = answers(path, prompts)
                for kind, group in groups.items():
                    changed = [each for each in group if new[each] != old[each]]
                    remarks.append(f"As before: {len(group) - len(changed)} of {len(group)} {kind}.")
                    remarks += [f"  {each!r}: {old[each]!r} became {new[each]!r}" for each in changed]
    print("", *remarks, sep="\n")


if __name__ == "__main__":
    main()
