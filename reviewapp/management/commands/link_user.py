from argparse import ArgumentParser

from django.contrib.auth.models import User
from django.db import transaction

from reviewapp.management import base
from sealing.refusals import Conflict
from sealing.workspaces import roles, sign_ins


class Command(base.Command):
    help = "Tie a login to a subject at the provider, so that the person keeps their name, history and limits."
    has_workspace = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("--subject", help="the `sub` of their ID token")
        what.add_argument("--undo", action="store_true", help="end the link; the login keeps its roles")
        parser.add_argument("--new", action="store_true", help="make a login of this name")
        parser.add_argument("--replace", action="store_true", help="end a link that the login or the subject has")

    def handle(self, *, name: str, subject: str, undo: bool, new: bool, replace: bool, **_: object) -> None:
        with transaction.atomic():
            user = User.objects.filter(username=name).first()
            if new and user:
                raise Conflict("wrong_state", f"The name {name} is taken.")
            if user is None and (undo or not new):
                raise Conflict("not_found", f"There is no login {name}. To make one for a subject, add `--new`.")
            user = user or roles.principal(name)
            if undo:
                sign_ins.unlink(user)
            elif retired := sign_ins.link(user=user, subject=subject, replace=replace):
                self.say(f"{retired} is retired. What it approved and is not yet sent needs approving again.")
        if undo:
            self.say(f"{name} keeps their roles, and has no way in until `create_user` or `login_link` gives one.")
        else:
            self.say(f"{name} now signs in only through the provider, and their groups will decide their roles.")
