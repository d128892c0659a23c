"""Save a database and a bundle of this release, for later releases to open: `python -m tests.support.release`.

No private key is saved. The log ends with a handover to a key that anyone can derive, which signs only these fixtures.
The tokens and the password that are saved open nothing but that database.
"""

import gzip
import json
import os
import shutil
import sys
import tempfile
from hashlib import sha256
from pathlib import Path

import django
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

if __name__ == "__main__":  # the factories import models
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()

from counterfoil import __version__, files
from counterfoil.keyrings import sign_handover
from counterfoil.notes import Signer
from tests.support import unfinished
from tests.support.installation import ROOT, Installation
from tests.support.services import eventually, free_port

RELEASES = ROOT / "tests" / "releases"
ORIGIN = "counterfoil.invalid/release"
OPEN_KEY = Signer(ORIGIN, Ed25519PrivateKey.from_private_bytes(sha256(b"signs only test fixtures").digest()))
DATABASES = {"database.sqlite3.gz": "counterfoil.sqlite3", "bank.sqlite3.gz": "sandbox-bank.sqlite3"}
SETTINGS = {"COUNTERFOIL_URL": unfinished.ADDRESS, "COUNTERFOIL_ORIGIN": ORIGIN}


def unpack(release, home):
    _use_the_open_key(home, "log.key", "permit.key")
    shutil.copy(release / "log.handovers", home / "keys")
    for packed, name in DATABASES.items():
        if (release / packed).exists():  # 0.1.0 saved no bank
            (home / name).write_bytes(gzip.decompress((release / packed).read_bytes()))


def make(installation, release):
    """Unfinished work, each kind of thing that later releases added, a change of key and a cosignature."""
    installation.env |= SETTINGS
    _use_the_open_key(installation.home, "permit.key")
    installation.run("init")
    people = unfinished.set_up(installation, base="shop")
    _in_process(installation, "change_the_policy()")
    left = unfinished.leave(installation, people)
    left = json.loads(_in_process(installation, f"add_to({left!r})"))
    (release / "unfinished.json").write_text(json.dumps(left, indent=1) + "\n")

    (release / "key").write_text(people.shop.get("/ledger/key").text)
    keys, size = installation.home / "keys", int(people.shop.get("/ledger/checkpoint").text.split("\n")[1])
    handover = sign_handover(old=Signer.parse((keys / "log.key").read_text()), new=OPEN_KEY, size=size)
    files.replace(keys / "log.handovers", json.dumps([handover]))
    _use_the_open_key(installation.home, "log.key")
    installation.run("init")

    port = free_port()
    options = ("--name", "counterfoil.invalid/witness", "--log", OPEN_KEY.verifier, "--port", port)
    witness = installation.start(*installation.launcher, "witness", *options)
    setting = eventually(witness.log.read_text).strip().removeprefix("COUNTERFOIL_WITNESSES=")
    installation.env["COUNTERFOIL_WITNESSES"] = setting
    installation.run("publish_checkpoint")

    (release / "witness").write_text(setting.partition("@")[0] + "\n")
    (release / "checkpoint").write_bytes(people.shop.get("/ledger/checkpoint").content)
    for file, name in (("bundle.json", "kept"), ("bundle-resolution.json", "step_0")):
        run = people.action(left["actions"][name])["run"]
        (release / file).write_bytes(people.ida.get(f"/runs/{run}/bundle").raise_for_status().content)
    shutil.copyfile(keys / "log.handovers", release / "log.handovers")
    installation.run("backup", copy := installation.folder / "copy")
    for packed, source in zip(DATABASES, (copy, installation.home / "sandbox-bank.sqlite3"), strict=True):
        (release / packed).write_bytes(gzip.compress(source.read_bytes()))


def _in_process(installation, call):
    return unfinished.shell(installation, f"from tests.support import later_kinds; later_kinds.{call}")


def _use_the_open_key(home, *names):
    files.replace(home / "keys" / "permit.retired", "[]")
    for name in names:
        files.replace(home / "keys" / name, OPEN_KEY.export())


if __name__ == "__main__":
    if (release := RELEASES / __version__).exists():
        sys.exit(f"{release} exists. If that version is not yet released, delete the folder first.")
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder)) as installation:
        (draft := installation.folder / "release").mkdir()
        make(installation, draft)
        shutil.copytree(draft, release)
    print(f"Wrote {release}. Once that version is released, never write it again.")
