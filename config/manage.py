"""Running a management command, and listing them all."""

import gc
import sys
from importlib import import_module

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands, load_command_class

_USAGE = "usage: counterfoil COMMAND [--help]"


def main(argv: list[str], *, sdk_commands: list[str]) -> int:
    gc.disable()  # start-up makes many objects and little garbage, so collecting during it only costs time
    try:
        django.setup()
    except ImproperlyConfigured as error:
        print(f"counterfoil: {error}", file=sys.stderr)
        return 2
    gc.freeze()
    gc.enable()
    name = argv[1] if len(argv) > 1 else "help"
    if name == "help" and len(argv) > 2:
        name, argv = argv[2], [argv[0], argv[2], "--help"]
        if name in sdk_commands:
            return import_module(f"counterfoil.commands.{name}").main(["--help"])
    if name in get_commands():
        execute_from_command_line(argv)
        return 0
    if name in ("help", "-h", "--help"):
        print(f"{_USAGE}\n\n{_listing(sdk_commands)}")
        return 0
    print(f"There is no command {name}. `counterfoil --help` lists them.\n{_USAGE}", file=sys.stderr)
    return 2


def _listing(sdk_commands: list[str]) -> str:
    helps = {name: import_module(f"counterfoil.commands.{name}").__doc__ or "" for name in sdk_commands}
    helps |= {name: load_command_class(app, name).help for name, app in get_commands().items() if app == "reviewapp"}
    width = max(map(len, helps))
    return "\n".join(f"  {name:{width}}  {helps[name].partition('. ')[0].rstrip('.')}" for name in sorted(helps))
