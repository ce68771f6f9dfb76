"""Rewriting a page's formulas, exponents and indices as TeX, since extracting text would fuse their parts."""

import html
import re
from typing import Any

from fewtok.runtime.imports import require

# KaTeX, MathJax and Wikipedia show a formula as a picture or a heap of spans, and hide its source beside it.
_RENDERINGS = ".katex, .mwe-math-element, mjx-container"
_SOURCES = "math, script[type^='math/tex']"
_PREVIEWS = ".MathJax_Preview, .MathJax, .MathJax_Display, .MathJax_CHTML, .MathJax_SVG"
_SIZED_BRACKET = re.compile(r"\\left\.\\right|\\left(?=\S{1,2}\\right\.)|\\right\.")
_BASE = re.compile(r"[\w)\]}|]")  # the end of what can have an exponent or index
# An ordinal's ending, an abbreviation's, a footnote in brackets, or a sign such as ® or †.
_NO_EXPONENT = re.compile(r"st|nd|rd|th|e|er|re|ère|ème|me|lle|[ºª]|TM|\[.*\]|[^\w+−-]*", re.DOTALL)


def spell_out(tree: Any, purpose: str) -> None:
    select = tree.document.query_selector_all
    if tree.document.query_selector("script[type^='math/tex']"):
        for node in list(select(_PREVIEWS))[::-1]:
            node.parent.remove_child(node)
    for selector in (_RENDERINGS, _SOURCES):
        for node in list(select(selector))[::-1]:  # the inner ones first
            if source := node if selector is _SOURCES else node.query_selector(_SOURCES):
                tex = " ".join(_tex(source, purpose).split())
                node.parent.replace_child(tree.create_text_node(f"${tex}$" if tex else ""), node)
    for node in list(select("sup, sub"))[::-1]:
        _mark(tree, node)


def _tex(node: Any, purpose: str) -> str:
    if node.tag == "script" and (source := node.text):
        return str(source)
    if annotation := node.query_selector("annotation[encoding$='tex' i]"):
        return str(annotation.text)
    if described := node.getattr("alttext"):
        return str(described)
    converter = require("mathml_to_latex.converter", extra="curate", purpose=purpose).MathMLToLaTeX
    try:
        tex = converter.convert(node.html.replace("&nbsp;", " "))
    except Exception:  # it has no base class for what it raises on faulty MathML, which browsers still show
        tex = ""
    return _SIZED_BRACKET.sub("", tex) or html.unescape(re.sub("<[^<>]*>", " ", node.html))


def _mark(tree: Any, node: Any) -> None:
    text, before = node.text.strip(), node.prev.text[-1:] if node.prev else ""
    if not (text and _BASE.match(before)) or (node.tag == "sup" and _NO_EXPONENT.fullmatch(text)):
        return
    if node.tag == "sub" and text.isdigit() and (before.isupper() or before == ")"):  # H2O reads well
        return
    if node.query_selector("a"):  # a footnote's number
        opening, closing = "[", "]"
    else:
        is_followed = node.next and node.next.text[:1].isalnum()
        is_whole = text.lstrip("-−+").isalnum() and not is_followed
        opening, closing = {"sup": "^", "sub": "_"}[node.tag] + "{" * (not is_whole), "}" * (not is_whole)
    node.parent.replace_child(tree.create_text_node(f"{opening}{text}{closing}"), node)
