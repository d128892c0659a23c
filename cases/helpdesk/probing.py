"""What `doctor` asks of a helpdesk. It writes nothing there."""

from cases.helpdesk import tickets
from cases.helpdesk.connection import Connection
from cases.helpdesk.settings import Helpdesk
from sealing.models import Workspace
from sealing.refusals import Unavailable
from sealing.workspaces import setup


def probe(helpdesk: Helpdesk, workspace: Workspace) -> str:
    """Raises Unavailable, saying what to mend."""
    if helpdesk.url is None:
        raise Unavailable("set helpdesk.url in the policy")
    setup.secret(workspace.slug, helpdesk.webhook.secret)
    tickets.host_of(helpdesk, workspace)
    try:
        user = Connection(helpdesk, workspace.slug).own_id()
    except Unavailable as error:
        raise Unavailable(f"{error}; check the address, the credentials and their scope") from None
    return f"answers, and the gate is its user {user}"
