"""A ticket's posts repeat its case's data, so they are erased with it."""

from cases.helpdesk import posts
from sealing.actions import transitions
from sealing.audit import erasure
from sealing.audit.erasure import Scope
from sealing.states import Why


def erase_posts(scope: Scope) -> None:
    found = [post for name in scope.names if name.startswith("case_") for post in posts.of_case(name)]
    for post in found:
        for action in post.actions:  # a dead helpdesk must not hold up an erasure
            transitions.void(action, why=Why.ERASED, detail="Its data was erased.", actor=str(scope.actor))
    if found:
        scope.payloads += erasure.erase(
            roots=[post.run.id for post in found], actor=scope.actor, why=scope.why
        ).payloads
