"""Making text arrive as text, in a helpdesk that expands templates and renders markup."""

import html
import re

from cases.helpdesk.settings import Helpdesk

_TEMPLATE = re.compile(r"\{(?=[{%])")
# All that can begin markup in CommonMark. A backslash before any of it shows the character itself.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>#|~&!=+-]|(?<=\d)[.)](?=\s)")


def defused(text: str) -> str:
    """Breaks up `{{` and `{%`, with which quoted words could pull the ticket's private data into a reply."""
    return _TEMPLATE.sub("{ ", text)


def rendered(helpdesk: Helpdesk, text: str, link: str = "") -> str:
    """Defused text as the helpdesk takes it, and then the gate's own link."""
    if helpdesk.format == "html":
        lines, address = re.split(r"\r?\n", html.escape(text, quote=False)), html.escape(link)
        return "<br>".join([*lines, f'<a href="{address}">{address}</a>'] if link else lines)
    if helpdesk.format == "markdown":
        text, link = _MARKDOWN.sub(r"\\\g<0>", text), link and f"<{link}>"
    return f"{text}\n{link}" if link else text


def fits(helpdesk: Helpdesk, text: str, link: str = "") -> bool:
    """A helpdesk may cut longer text with no error, and half of a true reply can be false."""
    return len(rendered(helpdesk, text, link).encode()) <= helpdesk.max_bytes
