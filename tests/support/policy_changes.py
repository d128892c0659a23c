"""Changes of policy, as operators make them on the desk."""

from django.contrib.auth.models import User

from sealing.workspaces import actors, policies, policy_changes
from sealing.workspaces.policy_edits import put
from tests.support.desk import login


def operator(gate, name):
    # A new password would end the sessions of one who is logged in.
    user = User.objects.filter(username=name).first() or login(gate, "operator", name=name)
    return actors.person(user, gate.workspace)


def document_with(gate, values):
    """The document in force, with a value for each dotted key."""
    document = policies.stored(gate.workspace.policy_digest)["document"]
    for key, value in values.items():
        put(document, tuple(key.split(".")), value)
    return document


def proposed(gate, by="olu", *, values=None, why="Customers wait too long."):
    document = document_with(gate, values or {"store.refund_window": "45d"})
    return policy_changes.propose(
        base=gate.workspace.policy_version, document=document, why=why, actor=operator(gate, by)
    )


def approve(gate, id, by="pia"):
    policy_changes.approve(id=id, digest=policy_changes.find(gate.workspace, id).digest, actor=operator(gate, by))
