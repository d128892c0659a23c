"""The launcher: the `counterfoil` command runs the SDK's own commands, and the server's where it is installed.

It loads `config.manage` by name. That is the one import in the project that points upward, from the SDK to the server.
"""

import io
import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from counterfoil import __version__, commands

_PACKAGE = Path(__file__).resolve().parent


def main() -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The locale's encoding may lack a currency's sign or a customer's letters, and would stop a command midway.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    own = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    name = sys.argv[1] if len(sys.argv) > 1 else "help"
    if name in ("version", "--version"):
        print(f"counterfoil {__version__}")
        return 0
    if name in own:
        return import_module(f"counterfoil.commands.{name}").main(sys.argv[2:])
    # In a wheel the server lies inside this package; in a checkout, beside `sdk`.
    for root in (_PACKAGE / "_server", _PACKAGE.parent.parent):
        if (root / "reviewapp").is_dir():
            sys.path.insert(0, str(root))
            os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
            return import_module("config.manage").main(sys.argv, sdk_commands=own)
    print(f"usage: counterfoil {{{','.join(own)}}} ...\nOther commands need the full package.", file=sys.stderr)
    return 0 if name in ("help", "-h", "--help") else 2
