"""Finding, in what a page shows, anything that only a programmer could read."""

import re
from html.parser import HTMLParser

from django.core.management import get_commands

_KINDS = {
    "snake case": r"(?<![\w@./-])[A-Za-z]+(?:_[A-Za-z]+)+(?![\w@-])",
    "dotted key": r"(?<![\w@./-])[a-z_]{2,}(?:\[\d+\])?(?:\.[a-z_]{2,}(?:\[\d+\])?)+(?![\w@/-])",
    "path": r"\$[.\[]\S*",
    "JSON or policy": r"""\{["'].{,30}|\[["'{].{,30}|`[^`]*`""",
    "actor": r"\b(?:user|token|rule|message):\w+",
    "cents": r"minor units",
    "timestamp": r"\d{4}-\d\d-\d\dT\d\d:\S*",
}
# A person must be able to quote a provider's reference, a host, a file or a command by its name.
_QUOTABLE = re.compile(r"(?:acct|pm|cus|ch|pi|re)_\w+|.*\.(?:example|com|org|pdf|png|txt|csv|json|toml|cedar)")
_VOID = {"br", "hr", "img", "input", "link", "meta"}
_INLINE = {"mark", "bdi", "b", "strong"}


def jargon_in(text):
    found = (each for pattern in _KINDS.values() for each in re.findall(pattern, text))
    return [each for each in found if not _QUOTABLE.fullmatch(each) and each not in get_commands()]


class Page(HTMLParser):
    """The gate's own words on a page, and its links.

    Left out are users' own text, the sealed bytes, folded files, and what is folded for an operator or an auditor.
    """

    def __init__(self, html):
        super().__init__()
        self.pieces, self.links, self._open = [], [], []
        self.feed(html)

    @property
    def text(self):
        return " ".join("".join(self.pieces).split())

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        classes = set((given.get("class") or "").split())
        if tag == "a" and given.get("href"):
            self.links.append(given["href"])
        self.pieces.append("" if tag in _INLINE else " ")
        if tag not in _VOID:
            is_theirs = tag in ("script", "style", "textarea", "q") or classes & {"untrusted", "said", "bytes"}
            is_fold = tag == "details" and "open" not in given
            is_file = tag == "pre" and any(name == "fold" for name, _ in self._open)
            self._open.append(("fold" if is_fold else tag, is_theirs or is_file or (is_fold and "exact" in classes)))

    def handle_endtag(self, tag):
        self.pieces.append("" if tag in _INLINE else " ")
        names = (tag, "fold") if tag == "details" else (tag,)
        while any(name in names for name, _ in self._open) and self._open.pop()[0] not in names:
            pass

    def handle_data(self, data):
        if not any(left_out for _, left_out in self._open):
            self.pieces.append(data)
