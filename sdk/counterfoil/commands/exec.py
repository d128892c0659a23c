"""Wait for approval, run exactly the sealed argument list, with no shell, and report how it ended."""

import json
import os
import signal
import subprocess
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from contextlib import suppress

from counterfoil.arguments import say
from counterfoil.canonical import Json
from counterfoil.client import Action, Client, Refused, Run, Unavailable
from counterfoil.client.actions import Outcome


def main(argv: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    options.command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not options.command:
        parser.error("give the command after --")
    try:
        gate = Client(options.url)
    except ValueError as error:
        parser.error(str(error))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cancelled job withdraws its request, too
    try:
        with gate:
            return _in_a_run(gate, options)
    except Refused as refusal:
        _say(str(refusal))
    except Unavailable as error:
        _say(f"unavailable: {error}")
    except KeyboardInterrupt:
        _say("Interrupted.")
    return 1


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="counterfoil exec",
        usage="%(prog)s --tool TOOL [options] -- CMD [ARGS...]",
        description=__doc__,
        epilog="COUNTERFOIL_TOKEN is a host's, an agent's or a run's token. Exits as the command did, or 1 if not run.",
    )
    parser.add_argument("--tool", required=True, help="a tool of the policy that has no executor")
    parser.add_argument("--rationale", default="", help="why, for the reviewer")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="withdraw it if nobody has approved by then")
    parser.add_argument("--repeat-of", metavar="ACTION", help="do again what this action did")
    parser.add_argument("--ref", help="your own reference, such as a build's number (with a host's token)")
    parser.add_argument("--url", help="the gate's address; by default, COUNTERFOIL_URL")
    parser.add_argument("command", nargs=REMAINDER, help="the command and its arguments")
    return parser


def _in_a_run(gate: Client, options: Namespace) -> int:
    catalogue = gate.tools(all=True)
    if (tool := catalogue.find(options.tool)) and tool.has_executor:
        raise Refused(400, "has_executor", f"The gate carries out {tool.name} itself.")
    run = gate.run(catalogue.run) if catalogue.run else gate.open_run(f"Run {options.tool}.", ref=options.ref)
    try:
        action = _permitted(run, options)
        return 1 if action is None else _perform(run, action)
    finally:
        if catalogue.run is None:
            with suppress(Refused, Unavailable):  # the command's own status matters more
                run.close()


def _permitted(run: Run, options: Namespace) -> Action | None:
    input = {"argv": options.command}
    action = run.propose(options.tool, input, rationale=options.rationale, repeat_of=options.repeat_of)
    with suppress(KeyboardInterrupt):
        if action.is_underway:
            _say(action.describe() + (f" Review it at {action.review_url}" if action.state == "waiting" else ""))
        action = run.wait(action, options.timeout)
    if action.is_underway:  # nobody will be here to redeem it
        action = run.wait(run.action(action.id), 0)
        if action.state in ("planned", "waiting", "permitted"):
            action = run.withdraw(action)
    if action.permit and action.tool == options.tool:
        return action
    again = f" To do it again, add --repeat-of {action.id}" if action.state == "done" else ""
    _say(f"Not run. {action.describe()}{again}")
    return None


def _perform(run: Run, action: Action) -> int:
    permit, input = action.permit or "", action.input or {}
    sealed = input.get("argv")  # a reviewer may have amended it
    if not (isinstance(sealed, list) and sealed and all(isinstance(word, str) for word in sealed)):
        run.withdraw(action)
        raise Refused(400, "invalid_input", "The sealed argv is not a list of strings.")
    run.redeem(permit, action.tool, input)
    _say(f"Running {json.dumps(sealed)} as {action.id}.")
    outcome, evidence, status = _execute(sealed)
    try:
        run.report(action, permit, outcome, evidence)
    except (Refused, Unavailable) as error:
        _say(f"It ended as {json.dumps(evidence)}, which was not reported ({error}). A person must settle {action.id}.")
    return status


def _execute(argv: list[str]) -> tuple[Outcome, Json, int]:
    environment = {name: value for name, value in os.environ.items() if name != "COUNTERFOIL_TOKEN"}
    try:
        process = subprocess.Popen(argv, env=environment)
    except OSError as error:
        _say(f"It could not be started: {error.strerror}.")
        return "failed", {"error": error.strerror}, 127
    # Stay alive to report the outcome. The terminal sends Ctrl-C to the command itself; SIGTERM is passed on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    if (status := process.wait()) < 0:
        return "in_doubt", {"signal": -status}, 128 - status
    return "done" if status == 0 else "failed", {"exit_status": status}, status


def _say(words: str) -> None:
    say(words, sys.stderr)  # standard output is the command's
