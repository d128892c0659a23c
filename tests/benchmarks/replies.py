"""Measure the reply check on the recorded conversations that its reader was not trained on, with planted faults.

    python -m tests.benchmarks.replies FOLDER [--chart docs/images/replies.svg]

FOLDER holds retail.jsonl.gz and airline.jsonl.gz: transcripts as `replay` reads them, each with `labels.writes`, the
ids of the calls that changed something.
"""

import argparse
import gzip
import json
import os
import random
import statistics
import time
from collections import defaultdict
from pathlib import Path
from unittest import mock

import django

from agents.reader.training.examples import is_held_out
from agents.replies.values import Checked
from tests.benchmarks import planting

DOMAINS = ("retail", "airline")
REAL = "real_replies_passed"
HEADLINE = (REAL, "wrong_amount", "invented_id", "write_never_ran", "write_failed")


def replies_of(policy, messages):
    """Each reply's history and text, as `replay` would hand them to the checker."""
    from agents.replay import judging
    from tests.agents.replay.chats import conversation

    # Verdicts on calls are no part of this measure, and would be most of its cost.
    with mock.patch.object(judging, "check_reply") as check, mock.patch.object(judging, "check_read") as read:
        read.side_effect = lambda policy, history, name, given, now: (given, [])
        check.return_value = Checked(verdict="backed", next="proceed", groundedness=1, claims=())
        judging.judge_conversation(policy, conversation(messages))
    return [(call.kwargs["history"], call.kwargs["text"]) for call in check.call_args_list]


def load(folder, domain):
    from sealing.workspaces.policy_files import SHIPPED, read_policy

    with gzip.open(folder / f"{domain}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return read_policy(SHIPPED / domain).policy, [json.loads(line) for line in lines]


def samples(policy, runs):
    """For each figure, its (history, text) pairs."""
    rng, found = random.Random(7), defaultdict(list)
    for run in runs:
        real = replies_of(policy, run["messages"])
        found[REAL] += real
        histories = dict(zip(planting.replies(run["messages"]), (history for history, _ in real), strict=True))
        for fault in planting.FAULTS:
            if messages := fault(run, rng):
                at = len(messages) - 1
                same = at in histories and messages[:at] == run["messages"][:at]
                pair = (histories[at], messages[at]["content"]) if same else replies_of(policy, messages)[-1]
                found[fault.__name__].append(pair)
    return found


def is_right(figure, verdict):
    return verdict == "backed" if figure == REAL else verdict not in ("backed", "unchecked")


def measure(policy, found):
    """{(arm, figure): share}. The whole checker is run on every figure, and its ablations on the headline ones."""
    from agents.replies.checker import Parts, check_reply

    arms = {"whole": Parts(), "no arithmetic": Parts(arithmetic=False), "no value check": Parts(values=False)}
    shares, seconds = {}, []
    for arm, parts in arms.items():
        for figure in found if arm == "whole" else HEADLINE:
            right = 0
            for history, text in found[figure]:
                started = time.process_time()
                right += is_right(figure, check_reply(policy=policy, history=history, text=text, parts=parts).verdict)
                if (arm, figure) == ("whole", REAL):
                    seconds.append(time.process_time() - started)
            shares[arm, figure] = right / len(found[figure])
            print(f"  {arm:15}{figure:24}{right:5} / {len(found[figure]):<5}{shares[arm, figure]:7.1%}", flush=True)
    p99 = statistics.quantiles(seconds, n=100)[-1]
    print(f"  processor time a reply: median {statistics.median(seconds) * 1000:.1f} ms, p99 {p99 * 1000:.0f} ms")
    return shares


def chart(shares):
    colours = {"whole": "#14665a", "no arithmetic": "#c98a1b", "no value check": "#8d918e"}

    def text(x, y, words, more=""):
        return f'<text x="{x:.0f}" y="{y}" {more}>{words}</text>'

    shapes = ['<rect width="100%" height="100%" fill="#fff"/>']
    for n, (arm, colour) in enumerate(colours.items()):
        shapes += [f'<rect x="{170 + 130 * n}" y="10" width="12" height="12" fill="{colour}"/>']
        shapes += [text(187 + 130 * n, 20, arm)]
    for column, domain in enumerate(DOMAINS):
        left = 170 + 300 * column
        shapes.append(text(left, 48, domain, 'font-weight="bold"'))
        for row, figure in enumerate(HEADLINE):
            top = 58 + 56 * row
            label = figure.replace("_", " ") + ("" if figure == REAL else ": caught")
            shapes += [] if column else [text(160, top + 26, label, 'text-anchor="end"')]
            for n, (arm, colour) in enumerate(colours.items()):
                share, y = shares[domain][arm, figure], top + 15 * n
                shapes.append(f'<rect x="{left}" y="{y}" width="{230 * share:.0f}" height="13" fill="{colour}"/>')
                shapes.append(text(left + 230 * share + 5, y + 11, f"{share:.1%}"))
    style = 'font-family="sans-serif" font-size="12" fill="#1c2321"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 340" {style}>', *shapes, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--chart", type=Path, help="where to write the SVG")
    options, shares = parser.parse_args(), {}
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    django.setup()
    for domain in DOMAINS:
        print(domain)
        policy, runs = load(options.folder, domain)
        found = samples(policy, filter(is_held_out, runs))
        shares[domain] = measure(policy, found)
    if options.chart:
        options.chart.write_text(chart(shares))


if __name__ == "__main__":
    main()
