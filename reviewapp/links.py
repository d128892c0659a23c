"""Addresses that leave the server."""

from django.conf import settings


def review_url(id: str) -> str:
    """The page of an action, or of a resolution."""
    kind = "resolution" if id.startswith("rsl_") else "action"
    return f"{settings.COUNTERFOIL_URL}/admin/sealing/{kind}/{id}/change/"
