from argparse import ArgumentParser

from django.contrib.auth.models import User

from reviewapp.management import base
from sealing.refusals import NotFound
from sealing.workspaces import passkeys


class Command(base.Command):
    help = "Remove all of a person's passkeys and end their logins, so that they can add a first one again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *, name: str, **_: object) -> None:
        if (user := User.objects.filter(username=name).first()) is None:
            raise NotFound("login")
        passkeys.reset(user=user, actor=self.operator())
        self.say(f"{name} has no passkey now, and can add one after logging in again.")
