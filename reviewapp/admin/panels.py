"""Parts of a page that another module supplies."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

Place = Literal["home", "run", "case", "review", "review.warnings"]
Fill = Callable[[Any, Any], dict[str, Any] | None]
F = TypeVar("F", bound=Fill)
_panels: dict[Place, list[tuple[int, str, Fill]]] = defaultdict(list)


def panel(place: Place, template: str, *, order: int = 50) -> Callable[[F], F]:
    def register(fill: F) -> F:
        _panels[place].append((order, template, fill))
        return fill

    return register


def panels(place: Place, request: HttpRequest, subject: object) -> list[SafeString]:
    return [
        render_to_string(template, context, request)
        for _, template, fill in sorted(_panels[place], key=lambda it: it[:2])
        if (context := fill(request, subject)) is not None
    ]
