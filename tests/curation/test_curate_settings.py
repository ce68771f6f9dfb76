import pytest

from fewtok import InputError
from fewtok.curation.config import describe, make_steps, parse_assignment
from fewtok.curation.options import DEFAULT_STEPS

CLEAN = """# für später
steps = ["quality", "near-dedup"]

[near-dedup]
threshold = 0.9

[quality]
off = ["hashes"]
limits = { too-few-words = 20 }
"""


def made(path, *assignments, steps=None):
    return {step.name: describe(step) for step in make_steps(steps, path, map(parse_assignment, assignments))}


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "c.toml").write_bytes(text.encode(encoding))
        return tmp_path / "c.toml"

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_means_what_the_flags_do(config, encoding):
    flags = ("near-dedup.threshold=0.9", "quality.off=hashes", "quality.limits.too-few-words=20")
    steps = made(config(CLEAN.replace("\n", "\r\n"), encoding))
    assert steps == made(None, *flags, steps="")
    assert list(steps) == ["near-dedup", "quality"]
    assert steps["near-dedup"] == {"threshold": 0.9, "shingle": 5}


def test_keys_are_found_as_in_a_recipe(config):
    typed = CLEAN.replace("steps", "Step").replace("[near-dedup]", "[Near_Dedup]").replace("limits", "limit")
    assert made(config(typed)) == made(config(CLEAN))


def test_flags_outrank_the_file_and_options_turn_steps_on(config):
    steps = made(config(CLEAN), "quality.limits.hashes=1", "repair.nfc=True", steps="exact_dedup")
    assert list(steps) == ["repair", "exact-dedup", "quality"]
    assert steps["quality"]["limits"] == {"hashes": 1, "too-few-words": 20}
    assert steps["repair"]["nfc"] is True
    assert set(made(config("[injection]"))) == set(made(None, steps="default,injection"))
    assert tuple(made(None)) == DEFAULT_STEPS


def test_a_path_in_the_file_starts_from_its_folder_and_is_not_recorded(config, tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "quiz.jsonl").write_text(
        '{"question": "How many owls sat on the old oak at dusk last night?"}'
    )
    steps = made(config("steps = ['contamination']\n[contamination]\nbenchmarks = ['tests\\quiz.jsonl']"))
    assert steps["contamination"]["benchmarks"] == ["quiz.jsonl"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('stepps = ["repair"]', "Did you mean steps"),
        ('steps = ["near-dedupe"]', "Did you mean near-dedup"),
        ("steps = 3", "steps is 3; give a list"),
        ("[qualty]", "Did you mean quality"),
        ("[steps]\nrepair = false", "steps is a table; give a list"),
        ("[repair]\nmax-lost = 0.1\nmax_lost = 0.2", "max-lost is given twice"),
        ('[profanity]\nwords = ""', "'' is no path"),
        ('[profanity]\nwords = "lists\\new.txt"', "single quotes"),
        ("quality = false", "give a table"),
        ("[near-dedup]\ntreshold = 0.9", "Did you mean threshold"),
        ('[near-dedup]\nthreshold = "0.9"', "give a number from 0.3 to 1, without the quotes"),
        ("[near-dedup]\nthreshold = 80", "from 0.3 to 1"),
        ("[near-dedup]\nthreshold = nan", "give a number"),
        ("[near-dedup]\nshingle = true", "give a whole number"),
        ("[near-dedup]\nthreshold = 0,9", "line 2.*with a point"),
        ('[repair]\nsteps = ["repair"]', "above the first table"),
        ('[quality]\noff = ["hash"]', "Did you mean hashes"),
        ('[language]\nkeep = ["eng"]', "Did you mean en"),
        ("steps = [“repair”]", "straight quotes"),
        ("steps =\xa0[]", "no-break spaces"),
        ("steps = [repair]", "quotes around text"),
        ('[contamination]\nbenchmarks = ["C:\\Users\\me.jsonl"]', "single quotes"),
    ],
)
def test_a_bad_file_is_refused_with_the_remedy(config, text, message):
    with pytest.raises(InputError, match=message) as raised:
        made(config(text))
    assert "c.toml" in str(raised.value)


def test_a_flag_takes_a_number_as_python_reads_it():
    steps = made(None, "near-dedup.threshold=.5", "quality.limits.too-many-words=1_000", steps="")
    assert (steps["near-dedup"]["threshold"], steps["quality"]["limits"]) == (0.5, {"too-many-words": 1000})


@pytest.mark.parametrize("text", ["threshold=0.9", "near-dedup.threshold", "near-dedup.threshold=high"])
def test_a_bad_assignment_is_refused(text):
    with pytest.raises(InputError, match="threshold"):
        made(None, text)
