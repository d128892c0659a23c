import secrets
from argparse import ArgumentParser
from io import StringIO

from django.core.management import call_command

from cases import demo
from cases.escrow import demo as escrow_demo
from ledger import audit, tree
from reviewapp.management import base
from sealing.models import Workspace
from sealing.workspaces import roles
from sealing.workspaces.actors import PEOPLE, gate


class Command(base.Command):
    help = "Set up, feed invented cases on the sandbox rail, print a new reviewer's login, and serve. Safe to repeat."
    needs_init = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=base.port_number, default=8000)

    def handle(self, *, workspace: str, port: int, **_: object) -> None:
        call_command("init", workspace=workspace, stdout=StringIO())
        place = demo.workspace_for(workspace)
        tickets, cases = list(demo.seed_tickets(place)), list(demo.seed(place))
        demo.seed_cohort(place)
        escrow_demo.seed(place)
        invented = f"{len(tickets)} tickets, {len(cases)} payment cases and an escrow agreement"
        self.say(f"Workspace {place} has {invented}, all invented, on the sandbox bank.")
        self._make_login(place)
        if audit.last_result() is None:  # or Home would show no verified checkpoint until tomorrow's audit
            tree.sequence()
            audit.remember(audit.audit())
        call_command("serve", port=port, stdout=self.stdout)

    def _make_login(self, workspace: Workspace) -> None:
        """A new name each time, so that nobody's password is replaced, and a second run gives a second reviewer."""
        user, password = roles.principal(f"reviewer-{secrets.token_hex(3)}"), secrets.token_urlsafe(15)
        user.set_password(password)
        user.is_staff = True
        user.save()
        for role in PEOPLE:
            roles.set_role(user=user, role=role, granted=True, actor=gate(workspace))
        self.say(f"login: {user.username}")
        self.say(f"password: {password}")
