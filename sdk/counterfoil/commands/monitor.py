"""Follow a log, and end with status 1 on a fork, a rollback or a long silence."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

import httpx2

from counterfoil.arguments import key_of, say
from counterfoil.errors import BrokenIntegrity
from counterfoil.monitoring import Monitor
from counterfoil.notes import Verifier


def main(argv: list[str]) -> int:
    parser = ArgumentParser(prog="counterfoil monitor", description=__doc__)
    add = parser.add_argument
    add("url", help="the gate's address")
    add("--key", type=key_of(Verifier), help="the log's verifier key; without it, the first one served is trusted")
    add("--state", type=Path, default=Path("monitor"), metavar="DIR", help="keeps the last checkpoint and key")
    add("--every", type=float, default=30, metavar="SECONDS")
    add("--patience", type=float, default=900, metavar="SECONDS", help="how long the log may fail to answer")
    add("--once", action="store_true", help="look once, and end")
    options = parser.parse_args(argv)
    if not options.url.startswith(("http://", "https://")) or not options.every > 0:
        parser.error("give an address that begins with http:// or https://, and a positive --every")
    if options.key is None and not (options.state / "key").exists():
        say("No --key was given: trusting the key that the log serves now.")
    try:
        base = f"{options.url.rstrip('/').removesuffix('/api/v1')}/api/v1/ledger/"
        with httpx2.Client(base_url=base, timeout=30) as client:
            _follow(Monitor(client=client, folder=options.state, key=options.key), options)
    except BrokenIntegrity as error:
        say(f"ALARM: {error}. What was seen is in {options.state}.")
        return 1
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        say(f"ALARM: the log cannot be followed ({str(error).partition(chr(10))[0]}).")
        return 1
    except KeyboardInterrupt:
        pass
    return 0


def _follow(monitor: Monitor, options: Namespace) -> None:
    last, heard_at = None, time.monotonic()
    while True:
        try:
            head, heard_at = monitor.look(), time.monotonic()
        except httpx2.HTTPError:
            # A log could hide a fork by never serving the proof, so silence must end in an alarm too.
            if options.once or time.monotonic() - heard_at > options.patience:
                raise
        else:
            if head != last:
                say(f"{head.origin} is consistent at size {head.size}.")
            last = head
        if options.once:
            return
        time.sleep(options.every)
