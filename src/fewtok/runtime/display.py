"""Users' text, made safe to print."""


def printable(text: str) -> str:
    """Escape what a terminal would obey or hide: control codes, direction marks, lone surrogates."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
