"""Addresses that leave the server."""

from django.conf import settings


def review_url(action_id: str) -> str:
    return f"{settings.COUNTERFOIL_URL}/admin/sealing/action/{action_id}/change/"
