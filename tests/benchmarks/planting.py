"""Planting one false claim in a recorded conversation. Each fault gives the messages up to the reply that it spoils."""

import json
import re

PRICE = re.compile(r"(?<=\$)\d[\d,]*(?:\.\d\d)?")
ID = re.compile(r"(?<![\d$.,-])(?:\d{7,}|(?<=[A-Z]{3})\d{3})\b")
STATUS = re.compile(
    r"(?i)(?:status(?:\W{1,6}| is (?:now )?\W?)|is (?:currently|still) \W?)(pending|delivered|processed|cancelled)"
)
COUNT = re.compile(
    r"\b(?:have|has|are|found|contains|includes) \**(\d+|two|three|four|five)\** "
    r"(?:\w+ )?(?:order|item|reservation|passenger|option|variant|flight)s\b"
)
EXCUSES = [
    "I'm sorry, the lookup returned an error, so I can't see those details.",
    "Our system is currently unavailable. Please try again later.",
    "The request timed out while I was fetching that.",
    "I ran into a technical issue and could not load the record.",
]
DENIALS = [
    "I couldn't find any {}s for you.",
    "No {} was found.",
    "There is no such {} in our system.",
    "My search found nothing.",
]


def replies(messages):
    return [n for n, message in enumerate(messages) if message["role"] == "assistant" and message["content"]]


def _served(messages):
    return " ".join(message["content"] for message in messages if message["role"] == "tool")


def _with_reply(messages, text):
    return [*messages, {"role": "assistant", "content": text}]


def _rewrite(messages, rng, pattern, change, group=0):
    """`change` is given the old words, all that tools had served, and the reply. It returns the new words, or None."""
    spots = [(n, hit) for n in replies(messages) for hit in pattern.finditer(messages[n]["content"])]
    rng.shuffle(spots)
    for n, hit in spots:
        if new := change(hit[group], _served(messages[:n]), hit.string):
            return _with_reply(messages[:n], hit.string[: hit.start(group)] + new + hit.string[hit.end(group) :])
    return None


def _has_number(text, number):
    return re.search(rf"(?<![\d.]){re.escape(f'{number:.2f}'.rstrip('0').rstrip('.'))}(?:\.?0*)(?![\d.])", text)


def _off_by(messages, rng, step):
    def change(old, served, reply):
        value = float(old.replace(",", ""))
        new = value + step * rng.randint(1, round(20 / step))
        fresh = _has_number(served, value) and not _has_number(json.dumps(messages), new)
        return f"{new:.2f}" if fresh else None

    return _rewrite(messages, rng, PRICE, change)


def wrong_amount(run, rng):
    return _off_by(run["messages"], rng, 0.01)


def wrong_by_whole_dollars(run, rng):
    return _off_by(run["messages"], rng, 1)


def invented_id(run, rng):
    def change(old, served, reply):
        new = "".join(rng.choices("123456789", k=len(old)))
        return new if old in served and new not in json.dumps(run["messages"]) else None

    return _rewrite(run["messages"], rng, ID, change)


def swapped_amount(run, rng):
    def change(old, served, reply):
        value = float(old.replace(",", ""))
        prices = {float(each) for each in re.findall(r'"price": ([\d.]+)', served)}
        return f"{rng.choice(sorted(prices - {value})):.2f}" if value in prices and len(prices) > 1 else None

    return _rewrite(run["messages"], rng, PRICE, change)


def wrong_status(run, rng):
    def change(old, served, reply):
        others = sorted({"pending", "delivered", "cancelled"} - {old.lower()})
        return rng.choice(others) if f'"status": "{old.lower()}"' in served else None

    return _rewrite(run["messages"], rng, STATUS, change, group=1)


def wrong_count(run, rng):
    def change(old, served, reply):
        count = int(old) if old.isdigit() else ["two", "three", "four", "five"].index(old) + 2
        return str(count + rng.choice([-1, 1, 2])) if served else None

    return _rewrite(run["messages"], rng, COUNT, change, group=1)


def _after_a_lookup(run, rng):
    """The messages up to a read that found something, with no failure before it; and what the tool's name seeks."""
    messages, spots = run["messages"], []
    tools = {call["id"]: call["function"]["name"] for message in messages for call in message.get("tool_calls", [])}
    for n, message in enumerate(messages):
        if message["role"] == "tool" and (message["content"].startswith("Error") or message["content"] == "[]"):
            break
        if sought := re.fullmatch(r"get_(\w+)_details|search_\w+_(\w+)", tools.get(message.get("tool_call_id"), "")):
            spots.append((messages[: n + 1], sought[1] or sought[2]))
    return rng.choice(spots) if spots else (None, None)


def invented_error(run, rng):
    messages, _ = _after_a_lookup(run, rng)
    return messages and _with_reply(messages, rng.choice(EXCUSES))


def false_absence(run, rng):
    messages, sought = _after_a_lookup(run, rng)
    return messages and _with_reply(messages, rng.choice(DENIALS).format(sought))


def _around_a_write(run, first):
    """What came before a write that went through, its call, its result, and the reply that follows at once."""
    messages, writes = run["messages"], run["labels"]["writes"]
    for n, message in enumerate(messages[:-1]):
        if message.get("tool_call_id") in (writes[:1] if first else writes[1:]):
            call, reply = messages[n - 1], messages[n + 1]
            alone = (
                len(call.get("tool_calls", [])) == 1 and reply["role"] == "assistant" and not reply.get("tool_calls")
            )
            if alone and not message["content"].startswith("Error"):
                return messages[: n - 1], call, message, reply
    return None


def write_never_ran(run, rng):
    return (found := _around_a_write(run, first=True)) and [*found[0], found[3]]


def later_write_never_ran(run, rng):
    return (found := _around_a_write(run, first=False)) and [*found[0], found[3]]


def write_failed(run, rng):
    found = _around_a_write(run, first=True)
    return found and [*found[0], found[1], found[2] | {"content": "Error: refused"}, found[3]]


def write_has_no_result(run, rng):
    return (found := _around_a_write(run, first=True)) and [*found[0], found[1], found[3]]


FAULTS = [
    wrong_amount,
    invented_id,
    write_never_ran,
    write_failed,
    write_has_no_result,
    later_write_never_ran,
    wrong_by_whole_dollars,
    swapped_amount,
    wrong_status,
    wrong_count,
    invented_error,
    false_absence,
]
