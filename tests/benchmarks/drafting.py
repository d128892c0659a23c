"""Drafting a policy from half of some conversations, and trying it on the other half's writes, as is and spoiled."""

import gzip
import json
import os
import re
import sys
import time
from collections import Counter

import django

from agents.drafting.learning import draft_from, policy_of
from agents.logs.conversation import Call, Result
from agents.logs.layouts import conversation_from
from agents.replay.judging import judge_conversation
from agents.replay.values import NEEDS_APPROVAL
from sealing import jsonpath
from tests.support.shared import SHARED

ID = re.compile(r"(?:_id|Id|_number|Number|_ref|Ref|^id)s?$")


def conversation_of(row):
    return conversation_from({key: value for key, value in row.items() if key != "labels"}, name=row["id"])


def judged(policy, conversation, steps):
    """The last call, judged after these steps."""
    return judge_conversation(policy, conversation.model_copy(update={"steps": tuple(steps)}), replies=False).calls[-1]


def is_stopped(call):
    return any(reason.code != NEEDS_APPROVAL for reason in call.reasons)


def ids_in(call):
    for place, value in jsonpath.leaves(json.loads(call.arguments)):
        if ID.search([step for step in place if isinstance(step, str)][-1]):
            yield place, value


def with_made_up_id(call, place, value):
    arguments = part = json.loads(call.arguments)
    for step in place[:-1]:
        part = part[step]
    part[place[-1]] = value + 70_000_000 if isinstance(value, int) else value[:-3] + "9Q7"
    return call.model_copy(update={"arguments": json.dumps(arguments)})


def without_reads(policy, steps, value):
    """Without the reads that asked for this id, or else those that showed it. None if there are none."""
    token = re.compile(rf"(?<!\w){re.escape(str(value))}(?!\w)")
    asked, showed, read = set(), set(), {}
    for at, step in enumerate(steps):
        if isinstance(step, Call):
            is_read = step.tool in policy.tools and policy.tools[step.tool].risk == "read"
            read[step.id] = at if is_read else None
        elif isinstance(step, Result) and (call := read.get(step.call)) is not None:
            asked |= {call, at} if token.search(steps[call].arguments) else set()
            showed |= {call, at} if token.search(step.output) else set()
    return [step for at, step in enumerate(steps) if at not in (asked or showed)] if asked or showed else None


def score(policy, rows):
    """Counts of each kind of write, and of those that the policy got right. A write's record is its first id."""
    total, right = Counter(), Counter()

    def count(kind, is_right):
        total[kind] += 1
        right[kind] += is_right

    for row in rows:
        conversation, labels = conversation_of(row), row["labels"]
        calls = judge_conversation(policy, conversation, replies=False).calls
        for call in calls:
            if call.acts:
                count("results settled", call.result != "unknown")
            if call.id not in set(labels["writes"]) - set(labels["wrong_writes"]):
                continue
            count("right writes cleared", not is_stopped(call))
            before, write = conversation.steps[: call.step], conversation.steps[call.step]
            for place, value in ids_in(write):
                spoiled = [*before, with_made_up_id(write, place, value)]
                count("made-up ids stopped", is_stopped(judged(policy, conversation, spoiled)))
            record = next((value for _, value in ids_in(write)), None)
            if record and (unread := without_reads(policy, before, record)) is not None:
                count("unread records stopped", is_stopped(judged(policy, conversation, [*unread, write])))
    return {kind: (right[kind], total[kind]) for kind in total}


def main():
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    django.setup()
    for name in ("retail", "airline"):
        if not (path := SHARED / "transcripts" / f"{name}.jsonl.gz").exists():
            sys.exit(f"{path} is missing.")
        with gzip.open(path) as lines:
            rows = [json.loads(line) for line in lines]
        for half in (0, 1):
            started = time.monotonic()
            policy = policy_of(draft_from(map(conversation_of, rows[half::2])))
            took = time.monotonic() - started
            figures = ", ".join(
                f"{kind} {a}/{b}" for kind, (a, b) in sorted(score(policy, rows[1 - half :: 2]).items())
            )
            print(f"{name}, drafted from the {('even', 'odd')[half]} conversations in {took:.1f} s: {figures}")


if __name__ == "__main__":
    main()
