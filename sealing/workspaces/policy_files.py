"""Reading a policy's folder into one checked document."""

import json
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from counterfoil.canonical import Json, admit
from counterfoil.limits import MAX_POLICY_BYTES
from sealing.checks import cedar_files
from sealing.policy import Policy
from sealing.refusals import Malformed, places
from sealing.workspaces import policy_checks

SHIPPED = Path(__file__).resolve().parents[2] / "fixtures" / "policies"


@dataclass(frozen=True)
class PolicySource:
    files: dict[str, str]  # as they were written
    document: Json  # merged over what it extends, so that an upgrade never changes a stored policy
    policy: Policy

    def warnings(self) -> list[str]:
        return list(policy_checks.warnings(self.policy))


def read_policy(folder: Path) -> PolicySource:
    if folder.is_file():
        raise _invalid(f"{folder}: give the folder that holds policy.toml")
    # Notepad adds .txt, and Windows hides it. An unread condition would let its calls through.
    if renamed := [path for path in folder.glob("[!.]*") if path.name.lower().endswith((".cedar.txt", ".toml.txt"))]:
        raise _invalid(f"{min(renamed)}: would not be read; take .txt off its name, or remove it")
    return check_source(_files(folder), folder=folder)


def check_source(files: dict[str, str], document: Json = None, *, folder: Path = Path()) -> PolicySource:
    """Given a stored `document`, this checks it as it is, whatever has become of the policies that it extends."""
    try:
        for name in sorted(files.keys() - {"policy.toml"}):
            cedar_files.check_depth(name, files[name])
        document = document_of(files) if document is None else document
        policy = Policy.model_validate(document)
        policy_checks.check_policy(policy)
    except ValidationError as error:
        raise _invalid(f"{folder / 'policy.toml'}: {places(error).removeprefix('top level: ')}") from None
    except ValueError as error:
        raise _invalid(f"{folder}: {error}" if folder.parts else str(error)) from None
    return PolicySource(files, document, policy)


def document_of(files: dict[str, str]) -> Json:
    own = _parsed(files)
    shipped: dict[str, Json] = {}
    _gather(own.pop("extends", []), shipped)
    document: Json = {}
    for layer in (*shipped.values(), own):
        if document and isinstance(forbidden := layer.get("forbidden", []), list):
            layer["forbidden"] = document.get("forbidden", []) + forbidden
        document = _merged(document, layer)
    return document


def _gather(extends: Json, found: dict[str, Json]) -> None:
    """Add each shipped policy after those that it extends, and only once, so that a shared base undoes nothing."""
    shipped = sorted(path.parent.name for path in SHIPPED.glob("*/policy.toml"))
    for given in extends if isinstance(extends, list) else [extends]:
        if (name := given.strip().lower() if isinstance(given, str) else "") not in shipped:
            raise ValueError(f"policy.toml: extends: must be one of {', '.join(shipped)}, or a list of them")
        if name not in found:
            base = _parsed(_files(SHIPPED / name))
            _gather(base.pop("extends", []), found)
            found[name] = base | {"cedar": {f"{name}/{file}": text for file, text in base["cedar"].items()}}


def read_toml(text: str) -> Json:
    # Through JSON, so that TOML's dates become text and the document is exactly what will be stored.
    return admit(json.loads(json.dumps(tomllib.loads(text), default=lambda at: at.isoformat())))


def _parsed(files: dict[str, str]) -> Json:
    try:
        document = read_toml(files["policy.toml"])
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"policy.toml: {error}{_typeset(files['policy.toml'], str(error))}") from None
    _lower_risks(document)
    if "cedar" in document:
        raise ValueError("policy.toml: cedar: unknown key; conditions go in .cedar files")
    return document | {"cedar": {name: text for name, text in files.items() if name != "policy.toml"}}


def _files(folder: Path) -> dict[str, str]:
    # Not hidden files, which editors and archivers leave beside the real ones.
    conditions = sorted(folder.glob("[!.]*.[cC][eE][dD][aA][rR]"))
    return {path.name: _text(path) for path in [folder / "policy.toml", *conditions]}


def _typeset(text: str, error: str) -> str:
    """A hint, if the error's line has a character that only looks like a quote or a space."""
    place = re.search(r"at line (\d+)", error)
    odd = place and re.search("[\u00a0\u2018\u2019\u201c\u201d]", text.split("\n")[int(place[1]) - 1])
    return "; retype that line's curly quotes or no-break spaces" if odd else ""


def _lower_risks(document: Json) -> None:
    """`risk` takes one of a few words, so letter case cannot change what it means."""
    for rule in document["tools"].values() if isinstance(document.get("tools"), dict) else ():
        if isinstance(rule, dict) and isinstance(rule.get("risk"), str):
            rule["risk"] = rule["risk"].strip().lower()


def _merged(base: Json, over: Json) -> Json:
    if not isinstance(base, dict) or not isinstance(over, dict):
        return over
    return base | {key: _merged(base.get(key), value) for key, value in over.items()}


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_POLICY_BYTES:
            raise _invalid(f"{path}: larger than {MAX_POLICY_BYTES:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise _invalid(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise _invalid(f"{path}: not UTF-8 text; save it as UTF-8") from None


def _invalid(detail: str) -> Malformed:
    return Malformed(detail, "invalid_policy")
