from argparse import ArgumentParser
from typing import Any

from cases.escrow import payees
from reviewapp.management import base


class Command(base.Command):
    help = "Store an escrow payee's account, change it, or retire the payee."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("--account", help="on Stripe, a connected account: acct_...")
        what.add_argument("--retire", action="store_true", help="pay them nothing more")

    def handle(self, *, name: str, account: str | None, **_: Any) -> None:
        if account is None:
            payees.retire(name=name, actor=self.operator())
            self.say(f"{name} is retired.")
        else:
            payees.store(name=name, account=account, actor=self.operator())
            self.say(f"{name} is paid to {account}.")
