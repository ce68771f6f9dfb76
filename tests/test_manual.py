"""Every page of the manual runs as written, and what it points at exists."""

import re
import shlex
import sys
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pytest
from compared import write_records
from llama_cpp_programs import printed_by
from manual import PAGES, ROOT, STUDIES, follow
from prose import prose, write_texts

import fewtok
from fewtok.cli.app import every_command
from fewtok.corpus import Corpus
from fewtok.corpus.formats import FORMATS
from fewtok.curation.options import STEPS
from fewtok.curation.steps.quality import RULES
from fewtok.training.methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::fewtok.FewtokWarning")

WORKED_EXAMPLE = "docs/pipeline.md"


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def prose_of(page):
    return re.sub(r"^```.*?^```", "", text_of(page), flags=re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")


@pytest.fixture
def small_presets(monkeypatch):
    from small_models import SMALL

    from fewtok.learn import PRESETS
    from fewtok.learn.device import torch_threads

    for name in PRESETS:
        monkeypatch.setitem(PRESETS, name, SMALL)
    with torch_threads(1):
        yield


@pytest.mark.usefixtures("small_presets")
@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if re.search(r"^(\$ )?fewtok |^```python", text_of(page), re.MULTILINE) and page != WORKED_EXAMPLE
    ],
)
def test_the_page_runs(page, cli, request):
    if re.search("openai-community/|--quality-from social", text_of(page)):
        request.getfixturevalue("hub")
    follow(page, cli)


def test_the_worked_example_goes_from_raw_files_to_an_answer_in_llama_cpp(cli, data, llama_cpp, monkeypatch):
    import datasets

    from fewtok.learn.device import torch_threads

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", Path("cache").absolute())
    for folder, name, count in (("prose", "english", 60), ("code", "code", 30)):
        documents = islice(Corpus(data / f"{name}.jsonl.zst").documents(), count)
        texts = [document.text[: 600 + 20 * number] for number, document in enumerate(documents)]
        Path("raw", folder).mkdir(parents=True)
        write_texts(Path("raw", folder, "all.jsonl"), texts + texts[:3])
    reply = {"role": "assistant", "content": "A computer."}  # so that rounding cannot change it
    chats = [[{"role": "user", "content": f"{text[:30]}?"}, reply] for text in prose(500)]
    write_records(Path("raw/chat.jsonl"), [{"messages": chat} for chat in chats])
    with torch_threads(1):
        answer = follow(WORKED_EXAMPLE, cli)["answer"]

    assert answer == "A computer.<|im_end|>"
    program, *arguments = shlex.split(re.findall(r"^llama-.*", text_of(WORKED_EXAMPLE), re.MULTILINE)[0])
    command = [llama_cpp / program, *arguments, "--threads", "1", "--predict", "200", "--no-display-prompt"]
    assert printed_by(command).strip() == b"A computer. [end of text]"


def test_the_additions_of_the_page_on_developing_work(cli, monkeypatch):
    added = follow("docs/developing.md", cli)
    monkeypatch.setitem(FORMATS, "fortunes", added["fortunes"])
    monkeypatch.setitem(METHODS, "pieces", added["commonest_pieces"])
    monkeypatch.setattr("fewtok.training.options.METHODS", (*METHODS,))
    monkeypatch.setitem(sys.modules, "fewtok.curation.steps.shouting", SimpleNamespace(**added))
    monkeypatch.setattr("fewtok.curation.config.STEPS", (*STEPS, "shouting"))
    Path("a.fortune").write_text("a quiet, quiet owl\n%\nA VERY LOUD OWL INDEED")
    tokenizer = fewtok.train("a.fortune", vocab_size=258, method="pieces", certify=True)
    assert (tokenizer.token_bytes(256), fewtok.verify(tokenizer, "a.fortune").gap_percent) == (b" quiet", 0)
    assert fewtok.curate("a.fortune", "out", steps=["shouting"]).removed == {"shouting": 1}


@pytest.mark.parametrize("page", [*PAGES, *STUDIES, "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


@pytest.mark.parametrize("page", PAGES + STUDIES)
def test_named_source_files_exist(page):
    files = [
        path.as_posix()
        for top in ("src", "tests", "tools", "benchmarks", "experiments", "examples")
        for path in (ROOT / top).rglob("*.py")
    ]
    for name in re.findall(r"[` (]([\w/]+\.py)\b", text_of(page)):
        assert any(file.endswith(f"/{name}") for file in files), name
    for module in re.findall(r"python -m ([\w.]*\w)", text_of(page)):
        path = module.replace(".", "/")
        assert any(file.endswith((f"/{path}.py", f"/{path}/__main__.py")) for file in files), module


def test_named_flags_exist():
    ours = {
        flag
        for command in every_command().values()
        for param in command.params
        for flag in (*param.opts, *param.secondary_opts)
    }
    scripts = "".join(
        path.read_text("utf-8")
        for top in ("benchmarks", "experiments")
        for path in (ROOT / top).rglob("*.py")
    )
    others = {*re.findall(r'"(--[a-z-]+)"', scripts), "--help", "--install-completion", "--show-completion"}
    others |= {"--train-data-path", "--valid-data-path"}  # Megatron's
    named = {
        (page, flag) for page in PAGES + STUDIES for flag in re.findall(r"`(--[a-z][a-z-]+)", prose_of(page))
    }
    assert len(named) > 100
    assert not {(page, flag) for page, flag in named if flag not in ours | others}


def test_the_readme_leads_to_every_page():
    assert not [page for page in PAGES[1:] if f"({page})" not in text_of("README.md")]


def test_every_quality_rule_is_named():
    text = text_of("docs/curate.md")
    assert all(f"`{re.sub(r'[0-9]+', 'N', rule.name)}`" in text for rule in RULES)
