"""The report in a real browser."""

import pytest
from chromium import HOSTILE, WIDTHS
from compared import Greedy, learned, plain, sentences, translations, write_records

from fewtok import compare
from fewtok.measure.compare.result import finding
from fewtok.measure.report import Axis, Bar, Bars, Cell, Column, Lines, Page, Section, Series, Table


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    languages = ["eng", *(f"lang-{n}" for n in range(124))]
    parallel = [r for n in range(0, 125, 5) for r in translations(languages[n : n + 5], 12)]
    hostile = [
        {"text": f"{HOSTILE} \u202e{i} " + "W" * 90, "lang": HOSTILE + "k" * 40 * (i % 2)} for i in range(30)
    ]
    five = [plain(), learned(), Greedy("th", "th"), Greedy("ok", " ok"), learned("upper", prepare=str.upper)]
    named = {HOSTILE: Greedy("", HOSTILE, HOSTILE[:20]), "n" * 120: Greedy("", prepare=str.upper)}
    results = {
        "parallel": compare(write_records(folder / "p.jsonl", parallel), five, by="lang"),
        "hostile": compare(write_records(folder / "<b>.jsonl", hostile), named, by="lang"),
        "single": compare(texts=["a"], tokenizers=plain()),
    }
    for name, result in results.items():
        result.save_report(folder / f"{name}.html")
    return {name: (result, folder / f"{name}.html") for name, result in results.items()}


@pytest.mark.parametrize("width", WIDTHS.values(), ids=WIDTHS)
@pytest.mark.parametrize("name", ["parallel", "hostile", "single"])
def test_the_page_fits_and_is_legible(reports, visit, name, width):
    result, path = reports[name]
    page = visit(path, width)
    assert page.inner_text("h1") == finding(result)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    smallest = """Math.min(...[...document.querySelectorAll("body *")].filter(e => e.checkVisibility())
        .map(e => parseFloat(getComputedStyle(e).fontSize)))"""
    assert page.evaluate(smallest) >= 11


def test_passages_of_many_lines_fold_between_words(visit, tmp_path):
    text = "\n".join(["wonderful " * 6] * 4)
    compare(texts=[text], tokenizers=Greedy("words", "wonderful")).save_report(tmp_path / "r.html")
    words = visit(tmp_path / "r.html", 390).locator(".cut p.lines span", has_text="wonderful")
    assert set(words.evaluate_all("spans => spans.map(span => span.getClientRects().length)")) == {1}


def test_light_and_dark(reports, visit):
    def brightness(scheme, part):
        page = visit(reports["single"][1], color_scheme=scheme)
        return page.evaluate(f"+getComputedStyle(document.body).{part}.match(/\\d+/)[0]")

    assert brightness("light", "backgroundColor") > 200 > 60 > brightness("light", "color")
    assert brightness("dark", "color") > 200 > 60 > brightness("dark", "backgroundColor")


def test_groups_can_be_sorted_filtered_and_shown_by_any_metric(reports, visit):
    result, path = reports["parallel"]
    page = visit(path)
    choice = page.locator(".choice", has_text="Show").first
    choice.locator("select").select_option(label="Tokens")
    table = choice.locator(".option:visible")
    table.locator("th", has_text="learned").click()
    shown = [int(text.replace(",", "")) for text in table.locator("td:nth-child(3)").all_text_contents()]
    assert shown == sorted(group["tokenizers"][1]["tokens"] for group in result.groups)
    table.locator("input").fill("LANG-12")
    assert table.locator("tbody tr:visible").count() == 5


def test_sorting_is_by_value_with_gaps_last(tmp_path, visit):
    values = {"b": 9, "d": None, "a": 1_000, "c": -20}
    rows = [[Cell(name), Cell(str(value), value)] for name, value in values.items()]
    table = Table([Column("Name", numeric=False), Column("Value")], rows)
    Page("t", "f", [Section("s", "", [table])]).save(tmp_path / "a.html")
    page, orders = visit(tmp_path / "a.html"), []
    for heading in ("Value", "Value", "Name"):
        page.get_by_role("button", name=heading).press("Enter")
        orders.append("".join(page.locator("td:first-child").all_text_contents()))
    assert orders == ["cbad", "abcd", "abcd"]
    page.get_by_role("button", name="Name").click()
    assert page.locator("td:first-child").all_text_contents() == list("dcba")


def test_hostile_text_stays_text(reports, visit):
    page = visit(reports["hostile"][1], bypass_csp=True)
    assert page.evaluate("window.hit") is None
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    assert page.locator(".cut p span").first.text_content() == HOSTILE
    assert "<b>.jsonl" in page.locator(".passage figcaption").first.inner_text()
    assert "\u202e" not in page.content()


def test_plots_put_marks_where_their_values_are(tmp_path, visit):
    series = Series("gap", [100, 10, None, 0, 1], at=[0, 5, 6, 7, 10])
    plots = [Lines("l", [series], y=Axis(log=True)), Bars("b", [Bar("x", 8, "8"), Bar("y", 2, "2")])]
    Page("t", "f", [Section("s", "", plots)]).save(tmp_path / "a.html")
    page = visit(tmp_path / "a.html")
    assert page.get_attribute("polyline", "points").split() == ["0.0,0.0", "50.0,50.0", "100.0,100.0"]
    long, short = (bar.bounding_box()["width"] for bar in page.locator(".fill").all())
    assert long == pytest.approx(4 * short, abs=1)


def test_without_passages_the_report_quotes_nothing(tmp_path):
    texts = [f"Secret {text}" for text in sentences(20)]
    for passages in (0, 1):
        result = compare(texts=texts, tokenizers=Greedy("g", "secret", prepare=str.lower), passages=passages)
        result.save_report(tmp_path / "a.html", overwrite=True)
        assert ("secret" in (tmp_path / "a.html").read_text("utf-8").lower()) == bool(passages)
