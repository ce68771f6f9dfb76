"""One spelling and one meaning for each option, whatever the command."""

import inspect
import json
import os
import re
import shlex
from collections import defaultdict

import pytest
from prose import PROSE
from small_tokenizers import tiny

from fewtok.cli.app import COMMANDS as LISTED
from fewtok.cli.app import every_command
from fewtok.cli.numbers import PARSERS

COMMANDS = every_command()
FLAGS = defaultdict(dict)
for _name, _command in COMMANDS.items():
    for _param in _command.params:
        if _param.param_type_name == "option":
            FLAGS[max(_param.opts, key=len)][_name] = _param


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_80_columns_and_its_example_can_be_pasted(cli, name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = cli(*name.split(), "-h").stdout
    assert shown.isascii()
    assert max(map(len, shown.splitlines())) < 80
    assert all(flag in shown for flag, takers in FLAGS.items() if name in takers)
    example = shown.partition("Example:\n")[2].partition("\n\n")[0].replace("\\\n", "")
    words = ["fewtok", *name.split()]
    assert shlex.split(example)[: len(words)] == words
    assert not COMMANDS[name].make_context(name, shlex.split(example)[len(words) :]).args


@pytest.mark.parametrize("arguments", [(), ("--help",), ("-h",)])
def test_the_list_gives_each_command_one_line_under_a_question(cli, arguments, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    run = cli(*arguments)
    under_questions = "".join(re.findall(r"\?\n((?:  .*\n)+)", run.stdout))
    assert (run.exit_code, [line.split()[0] for line in under_questions.splitlines()]) == (0, list(LISTED))


def test_a_flag_looks_the_same_in_every_command():
    for flag, takers in FLAGS.items():
        # `--format` is of what is read, but in `encode`, `decode` and `export` of what they are about.
        # `count --holdout` takes only a share.
        exempt = {"--format": ("encode", "decode", "export"), "--holdout": ("count",)}.get(flag, ())
        params = [p for n, p in takers.items() if n not in exempt]
        looks = {
            (*p.opts, p.is_flag, p.rich_help_panel, p.metavar if flag != "--output" else "") for p in params
        }
        assert len(looks) == 1, flag
    short = {name for takers in FLAGS.values() for p in takers.values() for name in p.opts if len(name) == 2}
    assert short == {"-o", "-t"}


def test_flags_come_in_families():
    def takers(flag):
        return set(FLAGS[flag])

    reading = {
        name for name, command in COMMANDS.items() if any(p.metavar == "INPUT" for p in command.params)
    }
    assert takers("--json") == set(COMMANDS)
    assert takers("--text-field") == takers("--on-error") == takers("--encoding") == reading
    assert reading <= takers("--format") & takers("--threads")
    assert takers("--overwrite") == takers("--output") | takers("--report")
    assert takers("--time-limit") <= takers("--memory")


def test_every_flag_is_explained_and_whole_numbers_have_a_shared_syntax():
    for name, command in COMMANDS.items():
        kinds = inspect.signature(command.callback).parameters
        for param in command.params:
            assert param.help.endswith(".") and (param.metavar or param.is_flag), (name, param.name)
            if kinds[param.name].annotation.__origin__ in (int, int | None):
                assert param.metavar in PARSERS or "|" in param.metavar, (name, param.name)


@pytest.mark.parametrize(
    ("option", "key", "value"),
    [
        ("--vocab-size=1k", "vocab_size", 1024),
        ("--vocab-size=1,000", "vocab_size", 1000),
        ("--gap=0.5%", "gap", 0.5),
    ],
)
def test_numbers_as_people_write_them(cli, tmp_path, option, key, value):
    assert cli("train", "-", "-o", tmp_path, "--vocab-size=300", option, stdin=PROSE).exit_code == 0
    assert json.loads((tmp_path / "manifest.json").read_text())["options"][key] == value


@pytest.mark.parametrize("option", ["--vocab-size=1,5", "--vocab-size=1.5k", "--min-count=1e", "--gap=few"])
def test_other_numbers_are_refused_with_an_example(cli, tmp_path, option):
    run = cli("train", "-", "-o", tmp_path, "--vocab-size=300", option, stdin=PROSE)
    assert (run.exit_code, "such" in run.stderr) == (2, True)


def test_threads_reach_hugging_faces_library(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("RAYON_NUM_THREADS", "7")
    tiny().save(tmp_path)
    cli("compare", "-", "-t", tmp_path, stdin="text")
    assert os.environ["RAYON_NUM_THREADS"] == "7"
    cli("compare", "-", "-t", tmp_path, "--threads", 1, stdin="text")
    assert os.environ["RAYON_NUM_THREADS"] == "1"
