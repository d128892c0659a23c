from argparse import ArgumentParser

from django.contrib.auth.models import User

from counterfoil.limits import LOGIN_LINK_MINUTES
from reviewapp import links
from reviewapp.management import base
from sealing.refusals import NotFound
from sealing.workspaces import login_links


class Command(base.Command):
    help = (
        f"Print a link that logs a person in once, within {LOGIN_LINK_MINUTES} minutes, with no password or provider."
    )
    has_workspace = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *, name: str, **_: object) -> None:
        if (user := User.objects.filter(username=name).first()) is None:
            raise NotFound("login")
        self.say(links.login_url(login_links.make(user)))
