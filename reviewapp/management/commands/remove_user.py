from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User

from reviewapp.management import base
from sealing.refusals import Malformed, NotFound
from sealing.workspaces import identities, roles


class Command(base.Command):
    help = "Take all of a person's roles in the workspace, and end their sessions and their own tokens for good."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        ids: dict[str, Any] = {"action": "append", "default": [], "metavar": "TOKEN_ID"}
        parser.add_argument("--revoke", help="a program's token that they made, which is to stop", **ids)
        parser.add_argument("--keep", help="a program's token that they made, which is to go on working", **ids)

    def handle(self, *, name: str, revoke: list[str], keep: list[str], **_: object) -> None:
        if (user := User.objects.filter(username=name).first()) is None:
            raise NotFound("login")
        if not set(revoke).isdisjoint(keep):
            raise Malformed("A token cannot be both revoked and kept.")
        actor = self.operator()
        roles.remove(user=user, revoke_made=dict.fromkeys(revoke, True) | dict.fromkeys(keep, False), actor=actor)
        self.say(f"{name} has left workspace {actor.workspace}.")
        if identities.is_federated(user):
            self.say("If the provider still has them in the groups, their next sign-in gives the roles back.")
