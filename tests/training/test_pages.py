"""The reports of train and sweep in a real browser."""

import json

import pytest
from chromium import HOSTILE, WIDTHS
from prose import prose, sides, write_texts

import fewtok

TEXTS = prose(300)
RUNS = {
    "train": ("prose", "train --vocab-size 400 --holdout 0.2"),
    "bpe": ("prose", "train --vocab-size 400 --method bpe --holdout 0.2 --passages 0"),
    "certified-bpe": ("prose", "train --vocab-size 400 --method bpe --certify"),
    "bytes": ("prose", "train --vocab-size 257"),
    "hostile": ("hostile", "train --vocab-size 300 --max-token-length 200 --split .+"),
    "sweep": ("prose", "sweep --sizes 300,400,512,700 --width 16 --context 8 --holdout 0.2"),
    "one-size": ("prose", "sweep --sizes 300 --width 16"),
    "unfilled": ("hostile", "sweep --sizes 1k,2k"),
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory, cli):
    folder, made = tmp_path_factory.mktemp("reports"), {}
    write_texts(folder / "prose", TEXTS)
    write_texts(folder / "hostile", [f"{HOSTILE}\u202e"] * 3)
    for name, (corpus, command) in RUNS.items():
        report, output = folder / f"{name}.html", folder / f"{name}-output"
        run = cli(
            *command.split(), folder / corpus, "--format", "jsonl", "-o", output, "--report", report, "--json"
        )
        assert run.exit_code == 0, run.stderr
        made[name] = json.loads(run.stdout), report
    return made


def lines_of(page, title):
    """Each line of a plot by its label, as heights from the bottom."""
    plot = page.locator(".plot", has_text=title)
    points = (line.get_attribute("points").split() for line in plot.locator("polyline").all())
    heights = ([100 - float(point.split(",")[1]) for point in line] for line in points)
    return dict(zip(plot.locator(".legend li").all_inner_texts(), heights, strict=True))


@pytest.mark.parametrize("name", RUNS)
def test_the_page_fits_and_shows_no_blanks(reports, visit, name):
    page = visit(reports[name][1])
    for width in WIDTHS.values():
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert {"None", "nan", "nan%", "inf%"}.isdisjoint(page.inner_text("body").split())


def test_the_training_report_shows_what_was_measured(reports, visit):
    result, path = reports["train"]
    page, held_out = visit(path), result["holdout"]
    saving = 100 * (1 - result["tokens"] / result["bpe_tokens"])
    assert f"{saving:.1f}% fewer tokens than BPE" in page.inner_text("h1")
    assert page.locator(".bar b").all_inner_texts() == [
        f"{result[k]:.3f}%" for k in ("gap_percent", "bpe_gap_percent")
    ]
    lines = lines_of(page, "converge")
    assert lines["Lower bound"] == sorted(lines["Lower bound"])
    assert lines["Lower bound"][-1] <= lines["fewtok"][-1] < lines["BPE"][-1]
    shown = page.locator(".table", has_text="Held-out text").locator("td:nth-child(2)").all_inner_texts()
    assert shown == [f"{held_out['tokens']:,}", f"{held_out['bpe_tokens']:,}"]


def test_both_cut_the_same_held_out_passages(reports, visit):
    cuts = visit(reports["train"][1]).locator(".cut p").all_text_contents()
    assert len(cuts) == 12
    assert cuts[::2] == cuts[1::2]
    assert all(any(cut in text for text in sides(TEXTS, 0.2)[1]) for cut in cuts)


def test_what_was_not_asked_for_or_measured_is_not_shown(reports, visit):
    page = visit(reports["bpe"][1])
    assert page.locator("h2").all_inner_texts() == ["Compression", "Vocabulary"]
    assert "Add --certify" in page.inner_text("header")


def test_hostile_tokens_stay_text(reports, visit):
    page = visit(reports["hostile"][1], bypass_csp=True)
    assert page.evaluate("window.hit") is None
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    assert page.locator(".cut p").first.text_content().startswith(HOSTILE)
    assert "\u202e" not in page.content()


def test_the_sweep_report_plots_every_size_and_sorts(reports, visit):
    result, path = reports["sweep"]
    page = visit(path)
    assert f"{result['optimal_size']:,} takes the fewest FLOPs" in page.inner_text("h1")
    lines = lines_of(page, "Tokens in the training text")
    assert all(len(line) == 4 and line == sorted(line, reverse=True) for line in lines.values())
    assert all(
        a <= b < c for a, b, c in zip(lines["Lower bound"], lines["fewtok"], lines["BPE"], strict=True)
    )
    page.get_by_role("button", name="Tokens", exact=True).click()
    assert page.locator("td:first-child").all_inner_texts() == ["700", "512", "400", "300"]


@pytest.mark.parametrize(
    ("holders", "options"),
    [
        (2, {}),
        (40, {"unconstrained": True, "forbid_pattern": "[ZQXW]"}),
        (4, {"unconstrained": True, "min_documents": 5}),
        (2, {"unconstrained": True, "robust": True}),
    ],
)
def test_the_list_of_bpes_own_tokens_shows_none_that_is_barred(holders, options, tmp_path):
    texts = [text + " ZQXWZQ" * 99 * (row < holders) for row, text in enumerate(prose(40))]
    report = tmp_path / "report.html"
    fewtok.train(texts=texts, vocab_size=300, max_passes=10, threads=1, report=report, passages=0, **options)
    assert "that the constraints bar" in (page := report.read_text())
    assert "ZQ" not in page
