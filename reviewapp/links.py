"""Addresses that leave the server."""

from sealing.addresses import desk_url


def review_url(id: str) -> str:
    """The page of an action, or of a resolution."""
    kind = "resolution" if id.startswith("rsl_") else "action"
    return f"{desk_url()}/admin/sealing/{kind}/{id}/change/"


def tokens_url(workspace: str) -> str:
    return f"{desk_url()}/admin/in/{workspace}/sealing/token/"


def login_url(secret: str) -> str:
    return f"{desk_url()}/admin/login/link/?key={secret}"
