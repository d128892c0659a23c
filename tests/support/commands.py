"""Management commands in this process."""

import json
from io import StringIO

from django.core.management import call_command


def command_output(folder, *arguments):
    """What a command prints. An argument that is a list is first written to a JSON Lines file in the folder."""
    given, output = list(arguments), StringIO()
    for index, rows in enumerate(arguments):
        if isinstance(rows, list):
            given[index] = folder / f"{index}.jsonl"
            given[index].write_text("".join(json.dumps(row) + "\n" for row in rows))
    call_command(*map(str, given), stdout=output)
    return output.getvalue()


def command_rows(folder, *arguments):
    return [json.loads(line) for line in command_output(folder, *arguments).splitlines()]
