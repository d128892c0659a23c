from typing import Any

from django.conf import settings
from django.core.management import call_command

from ledger import keys, origins, tree
from reviewapp.management import base
from sealing import workspaces


class Command(base.Command):
    help = "Migrate, make the keys, and make the workspace with the store policy. Safe to repeat."
    needs_init = False

    def handle(self, *, workspace: str, **_: Any) -> None:
        settings.COUNTERFOIL_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
        call_command("migrate", verbosity=0)
        keys.permit_signer()
        origins.record_handovers()
        workspaces.ensure(workspace)
        tree.sequence()
        self.say(f"Workspace {workspace} is ready in {settings.COUNTERFOIL_HOME}.")
        self.say(f"The ledger's verifier key: {keys.log_signer().verifier}")
