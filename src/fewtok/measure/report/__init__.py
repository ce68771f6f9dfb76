"""Reports: one offline HTML file, put together from sections, tables, plots and passages.

    Page("Sweep", "32,768 ids are enough.", [Section("Sizes", "", [Lines(...), Table(...)])]).save("out.html")

Every string is shown as text, never as markup. A `colour` is a number, one per thing on a page.
"""

from fewtok.measure.report.page import (
    FEWER_TOKENS,
    Block,
    Cell,
    Choice,
    Column,
    Cut,
    Glossary,
    Page,
    Passage,
    Piece,
    Row,
    Section,
    Table,
    TokenList,
    check_report_output,
    passages_section,
    report_or_warn,
)
from fewtok.measure.report.plots import Axis, Bar, Bars, Dots, Lines, Series

__all__ = [
    "FEWER_TOKENS",
    "Axis",
    "Bar",
    "Bars",
    "Block",
    "Cell",
    "Choice",
    "Column",
    "Cut",
    "Dots",
    "Glossary",
    "Lines",
    "Page",
    "Passage",
    "Piece",
    "Row",
    "Section",
    "Series",
    "Table",
    "TokenList",
    "check_report_output",
    "passages_section",
    "report_or_warn",
]
