"""Running a management command."""

import sys

import django
from django.core.management import execute_from_command_line, get_commands


def main(argv: list[str], *, sdk_commands: list[str]) -> int:
    django.setup()
    commands = get_commands()
    name = argv[1] if len(argv) > 1 else "help"
    if name in commands or name in ("version", "--version") or (name == "help" and len(argv) > 2):
        execute_from_command_line(argv)
        return 0
    ours = sorted([*sdk_commands, *(command for command, app in commands.items() if app == "reviewapp")])
    asked = name in ("help", "-h", "--help")
    usage = "usage: counterfoil COMMAND [--help]\n\n" + "\n".join(f"  {command}" for command in ours)
    print(usage if asked else f"There is no command {name}.\n{usage}", file=sys.stdout if asked else sys.stderr)
    return 0 if asked else 2
