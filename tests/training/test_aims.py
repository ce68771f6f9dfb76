"""Every combination of the aims trains, has each aim's effect, and verifies; and a forgery of it does not."""

import random
from dataclasses import replace
from itertools import combinations, pairwise

import pytest
from compared import write_records
from transformers import AutoTokenizer

import fewtok
from fewtok import CheckFailed, InputError

pytestmark = pytest.mark.filterwarnings("ignore:The vocabulary has")

LETTERS = {"de": "abcdef", "sw": "mnopqr"}
SIZE = 400
# Each of these is common enough to become a token unless one aim keeps it out.
REPEATED, NOISE, FORBIDDEN, REQUIRED = b" kiki", b" zuzu", b" whwh", b" yyxyy"


def sentence(language, seed):
    """Words that follow one another in the same few ways, in any language."""
    chance = random.Random(0)
    words = ["".join(chance.choices(LETTERS[language], k=chance.randint(3, 7))) for _ in range(150)]
    idioms = [" ".join(chance.choices(words, k=2)) for _ in range(90)]
    return " ".join(random.Random(seed).choices(idioms, [1 / rank for rank in range(1, 91)], k=25))


RECORDS = [
    *({"lang": "de", "quality": 1, "text": f"{sentence('de', n)} whwh a whwh"} for n in range(160)),
    *({"lang": "sw", "quality": 1, "text": sentence("sw", n)} for n in range(12)),
    *({"lang": "de", "quality": 0.02, "text": f"{n} zuzu {n} zuzu"} for n in range(150)),
    {"lang": "de", "quality": 1, "text": "".join(f"{n} kiki " for n in range(600))},
]
AIMS = {
    "phrases": {"phrases": True},
    "balance": {"balance": "lang", "weight": {"sw": 12}},
    "robust": {"robust": True},
    "alpha": {"alpha": 2},
    "constraints": {"require": [REQUIRED], "forbid_pattern": "whw", "min_count": 2},
}
COMBINATIONS = [names for size in range(len(AIMS) + 1) for names in combinations(AIMS, size)]


def train(names=(), unconstrained=True, **options):
    """By default without the document rule, which would hide what --robust does to `REPEATED`."""
    for name in names:
        options = AIMS[name] | options
    return fewtok.train(
        texts=RECORDS, vocab_size=SIZE, max_passes=40, threads=1, unconstrained=unconstrained, **options
    )


def cost_ratio(tokenizer):
    """Of the small language to the large one, on the same new content."""
    sw, de = (
        len(tokenizer.encode(" ".join(sentence(name, 900 + n) for n in range(9)))) for name in ("sw", "de")
    )
    return sw / de


def check_effects(tokenizer, names):
    tokens = tokenizer.tokens.to_bytes()

    def has(word):
        return any(word in token for token in tokens)

    assert any(b" " in token.strip() for token in tokens) == ("phrases" in names)
    assert (cost_ratio(tokenizer) < 1.5) == ("balance" in names)
    assert has(REPEATED) != ("robust" in names)
    assert has(NOISE) != ("alpha" in names)
    assert has(FORBIDDEN) != ("constraints" in names)
    assert (len(tokenizer.encode(REQUIRED)) == 1) == ("constraints" in names)


def with_certificates(tokenizer, **changed):
    proofs = {"whole": tokenizer.certificate, **tokenizer.stage_certificates} | changed
    whole, provenance = proofs.pop("whole"), tokenizer.provenance
    return fewtok.Tokenizer(
        **tokenizer.arguments(), certificate=whole, stage_certificates=proofs, provenance=provenance
    )


@pytest.mark.parametrize("names", COMBINATIONS, ids="+".join)
def test_aims_compose(names, tmp_path):
    train(names, output=tmp_path)
    tokenizer = fewtok.load(tmp_path)
    check_effects(tokenizer, names)
    tokens = len(tokenizer.encode_batch(record["text"] for record in RECORDS).values)
    assert fewtok.verify(tmp_path, texts=RECORDS).to_json()["tokens"] == tokens

    proofs = {"whole": tokenizer.certificate, **tokenizer.stage_certificates}
    for stage, proof in proofs.items():
        if proof:
            forged = replace(proof, lower_bound=proof.lower_bound + 1)
            with pytest.raises(CheckFailed, match="its prices prove"):
                fewtok.verify(with_certificates(tokenizer, **{stage: forged}), texts=RECORDS)
    with pytest.raises(CheckFailed, match="another corpus"):
        fewtok.verify(tokenizer, texts=RECORDS[1:])


@pytest.mark.parametrize("aim", ["balance", "robust", "alpha"])
def test_a_weighted_stage_cannot_pass_for_a_plain_one(aim):
    tokenizer = train(["phrases", aim])
    for stage, proof in tokenizer.stage_certificates.items():
        forged = with_certificates(tokenizer, **{stage: replace(proof, conditions=proof.conditions[:-1])})
        with pytest.raises(CheckFailed, match="misstates its scope"):
            fewtok.verify(forged, texts=RECORDS)


@pytest.mark.parametrize(
    "others", [["phrases"], ["robust", "alpha"], ["phrases", "robust", "alpha", "constraints"]]
)
@pytest.mark.parametrize("is_parallel", [False, True])
def test_costs_are_levelled_under_other_aims(others, is_parallel, tmp_path):
    parallel = [
        {"lang": name, "id": n, "text": sentence(name, 500 + n)} for name in LETTERS for n in range(20)
    ]
    file = write_records(tmp_path / "parallel.jsonl", parallel) if is_parallel else None
    tokenizer = train(others, balance="lang", parallel=file, min_documents=2, unconstrained=False)
    balance = tokenizer.provenance.balance
    costs = [group.cost for group in balance.groups.values()]
    assert max(costs) < 1.15 * min(costs)
    assert balance.worst_cost < max(group.plain_cost for group in balance.groups.values())
    assert (balance.worst_cost_bound or 0) <= balance.worst_cost
    assert fewtok.verify(tokenizer, texts=RECORDS).unchecked


@pytest.mark.parametrize("method", ["bpe", "quality"])
@pytest.mark.parametrize(
    "names", [["constraints"], ["robust"], ["balance"], ["balance", "robust", "constraints"]]
)
def test_aims_serve_merges(method, names, tmp_path):
    tokenizer = train(names, method=method, certify=True, output=tmp_path)
    check_effects(tokenizer, [*names, *["alpha"] * (method == "quality")])
    assert tokenizer.vocab_size == SIZE
    assert fewtok.verify(tmp_path, texts=RECORDS).tokens == tokenizer.certificate.tokens
    text = f"{RECORDS[0]['text']}{REQUIRED.decode()}"
    assert AutoTokenizer.from_pretrained(tmp_path)(text)["input_ids"] == tokenizer.encode(text)


def test_merges_level_costs():
    balance = train(method="bpe", balance="lang").provenance.balance
    assert balance.worst_cost < 0.8 * max(group.plain_cost for group in balance.groups.values())


def test_constrained_merges_equal_a_slow_search():
    texts = [record["text"] for record in RECORDS[150:175]]
    options = {"forbid_pattern": "ab|mn", "min_documents": 3, "no_special": True}
    tokenizer = fewtok.train(texts=texts, vocab_size=300, method="bpe", **options)
    rows = [[*piece] for text in texts for piece in tokenizer.split.pieces(text.encode())]
    tokens, pieces = (
        [bytes([byte]) for byte in range(256)],
        [tokenizer.split.pieces(t.encode()) for t in texts],
    )

    def is_allowed(token):
        holders = sum(any(token in piece for piece in own) for own in pieces)
        return b"ab" not in token and b"mn" not in token and holders >= 3

    while len(tokens) < 300:
        pairs = [pair for row in rows for pair in pairwise(row)]
        ranked = sorted(set(pairs), key=lambda pair: (-pairs.count(pair), pair))
        best = next(pair for pair in ranked if is_allowed(tokens[pair[0]] + tokens[pair[1]]))
        for row in rows:
            for at in range(len(row)):
                if tuple(row[at : at + 2]) == best:
                    row[at : at + 2] = [len(tokens)]
        tokens.append(tokens[best[0]] + tokens[best[1]])
    assert tokenizer.tokens.to_bytes() == tokens


def test_merges_cut_no_character_but_to_build_one():
    texts = ["".join(chr(0x4E00 + (i * j) % 200) for i in range(30)) for j in range(99)]

    def cut(**options):
        tokenizer = fewtok.train(
            texts=texts, vocab_size=420, method="bpe", certify=True, max_passes=9, **options
        )
        assert fewtok.verify(tokenizer, texts=texts)
        return [
            token for token in tokenizer.tokens.to_bytes()[256:] if "\ufffd" in token.decode(errors="replace")
        ]

    assert max(map(len, cut())) > 2
    assert {(len(token), token[0]) for token in cut(whole_characters=True)} == {(2, 0xE4)}


def test_required_tokens_that_merges_cannot_build_are_refused():
    with pytest.raises(InputError, match="takes 37 more ids"):
        fewtok.train(
            texts=["ab ab"], vocab_size=260, method="bpe", require="qwertyuiopasdfghjklzxcvbnmQWERTYUIOPASDFG"
        )
    with pytest.raises(InputError, match="only from a forbidden one"):
        train(method="bpe", require="xyz", forbid=["xy", "yz"])


def test_constraints_serve_extend_and_shrink():
    base = fewtok.train(texts=[sentence("sw", n) for n in range(40)], vocab_size=300)
    options = {"texts": RECORDS, "max_passes": 40, "min_documents": 2, "forbid_pattern": "whw"}
    plain = fewtok.extend(base, texts=RECORDS, add=120, max_passes=40, unconstrained=True).tokenizer
    extended = fewtok.extend(base, add=120, require=REQUIRED, unconstrained=True, **options).tokenizer
    assert extended.id_to_bytes()[:300] == base.id_to_bytes()
    assert (extended.vocab_size, REQUIRED in extended.spellings) == (420, True)

    rare = min(plain.learned_ids, key=plain.token_counts.__getitem__)
    shrunk = fewtok.shrink(plain, vocab_size=330, require=plain.spellings[rare], **options).tokenizer
    assert (shrunk.vocab_size, plain.spellings[rare] in shrunk.spellings) == (330, True)
    for tokenizer in extended, shrunk:
        assert {REPEATED, FORBIDDEN} & {*plain.spellings} - {*tokenizer.spellings} == {REPEATED, FORBIDDEN}
        assert "in at least 2 documents" in fewtok.verify(tokenizer, texts=RECORDS).scope
    with pytest.raises(InputError, match="The base has no token"):
        fewtok.shrink(plain, texts=RECORDS, vocab_size=330, require=REQUIRED)


def test_all_aims_verify_on_a_sample_and_a_pipe(monkeypatch):
    monkeypatch.setattr("fewtok.training.memory._MAX_SAMPLE", 30_000)
    options = {key: value for aim in AIMS.values() for key, value in aim.items()}
    tokenizer = fewtok.train(texts=iter(RECORDS), vocab_size=SIZE, max_passes=40, holdout=0.1, **options)
    verified = fewtok.verify(tokenizer, texts=iter(RECORDS))
    assert any("a sample of" in condition for condition in verified.conditions)
    assert verified.to_json()["tokens"] == tokenizer.to_json()["tokens"]


def test_robust_phrases_verify_with_pieces_left_out(monkeypatch):
    monkeypatch.setattr("fewtok.training.memory._BYTES_PER_CHECKED", 120_000)
    tokenizer = train(["phrases", "robust"], memory="500MB")
    assert tokenizer.stage_certificates["words"].left_out
    assert fewtok.verify(tokenizer, texts=RECORDS)


def test_counts_that_were_made_for_the_aims_give_the_same_tokenizer():
    aims = {"robust": True, "balance": "lang", "min_documents": 2, "holdout": 0.1}
    options = aims | AIMS["constraints"] | {"vocab_size": SIZE, "max_passes": 40}
    counts = fewtok.count(texts=RECORDS, **aims)
    tokenizer = fewtok.train(counts, **options)
    assert tokenizer.to_json() == fewtok.train(texts=RECORDS, **options).to_json()
    assert fewtok.verify(tokenizer, texts=RECORDS)


def test_the_report_serves_all_aims(tmp_path):
    for names in AIMS, ["alpha", "balance"]:
        train(names, report=tmp_path / "report.html", overwrite=True)
        assert "Plain is the vocabulary of fewest tokens" in (tmp_path / "report.html").read_text("utf-8")
