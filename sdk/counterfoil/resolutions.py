"""A resolution's sealed record, and its check against a run's events, with no I/O.

    {"format": "counterfoil.resolution/1", "workspace": SLUG, "run": ID, "resolution": ID,
     "steps": [{"action": ID, "seal": DIGEST}]}

Its seal is the salted digest of those bytes. The event that makes it repeats `steps`, so all but that one link can
still be checked once payloads are withheld or erased.
"""

from counterfoil.canonical import Json
from counterfoil.errors import BrokenIntegrity

FORMAT = "counterfoil.resolution/1"
# An event of a step, and the event of its resolution, by the same person or host, that must come before it.
_GIVEN_TO_THE_WHOLE = {"approval": "resolution.approved", "confirmation": "resolution.confirmed"}


def check_resolutions(events: list[Json], values: dict[str, Json]) -> None:
    """Each seal commits to its steps' seals, and each step was approved with the whole and sent in its turn."""
    rows: dict[str, dict[str, Json]] = {}
    listed: dict[str, list[Json]] = {}
    verdicts: set[tuple[str, str, str]] = set()
    for event in events:
        id, kind, data = event["subject"], event["kind"], event["data"]
        row = rows.setdefault(id, {})
        row.update(data.get("columns", {}))
        if seal := event["payloads"].get("resolution"):
            listed[id] = data["steps"]
            expected = {"format": FORMAT, "run": event["stream"], "resolution": id, "steps": data["steps"]}
            if row["seal"] != seal or any(values.get(seal, expected)[key] != expected[key] for key in expected):
                raise BrokenIntegrity(f"{id} differs from its sealed record")
        elif kind in _GIVEN_TO_THE_WHOLE.values():
            if data["seal"] != row.get("seal"):
                raise BrokenIntegrity(f"{id} was approved or confirmed under another seal")
            verdicts.add((id, kind, event["actor"]))
        elif whole := row.get("resolution_id"):
            steps = [step["action"] for step in listed.get(whole, ())]
            if id not in steps and kind != "action.carried":  # which comes just before the successor is sealed
                raise BrokenIntegrity(f"{id} is not among the sealed steps of {whole}")
            needed = None if "given_to" in data else _GIVEN_TO_THE_WHOLE.get(kind)
            if needed and (whole, needed, event["actor"]) not in verdicts:
                raise BrokenIntegrity(f"{id} was approved or confirmed apart from {whole}")
            if kind == "action.dispatching" and any(rows[it]["state"] != "done" for it in steps[: steps.index(id)]):
                raise BrokenIntegrity(f"{id} was sent before the earlier steps of {whole} were done")
    for id, sealed in listed.items():
        if any(rows.get(step["action"], {}).get("seal") != step["seal"] for step in sealed):
            raise BrokenIntegrity(f"a step of {id} has another seal than the one that it commits to")
