"""Shopify's own Admin schema, which is not ours to commit. Run this file to fetch it; that needs only Python and npm.

The schema ships inside an npm package of Shopify's. The package is unpacked and never run.
"""

import gc
import gzip
import hashlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

VERSION = "2026-10"
PACKAGE = "@shopify/dev-mcp@1.16.0"
PACKAGE_SHA256 = "4663c79229028e98f825a09d5f04ec6c3736331b740ce50260f9ffac10709474"
SCHEMA = Path(__file__).resolve().parents[3] / ".shopify_cache" / f"admin_{VERSION}.json.gz"


@cache
def load():
    from graphql import build_client_schema

    # graphql-core rejects the schema unless it is told not to check it. Queries are still checked against it.
    schema = build_client_schema(json.loads(gzip.decompress(SCHEMA.read_bytes()))["data"], assume_valid=True)
    gc.freeze()  # it is large and stays, so later collections need not visit it
    return schema


def fetch():
    if not shutil.which("npm"):
        sys.exit("Fetching Shopify's schema needs npm.")
    SCHEMA.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCHEMA.parent) as folder:
        command = ["npm", "pack", "--ignore-scripts", "--loglevel=error", PACKAGE]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        (packed,) = Path(folder).glob("*.tgz")
        if hashlib.sha256(packed.read_bytes()).hexdigest() != PACKAGE_SHA256:
            sys.exit(f"{PACKAGE} does not have the pinned hash.")
        with tarfile.open(packed) as archive:
            for member in ("package/LICENSE", f"package/dist/data/{SCHEMA.name}"):
                unpacked = Path(folder) / Path(member).name
                unpacked.write_bytes(archive.extractfile(member).read())
                unpacked.replace(SCHEMA.parent / unpacked.name)  # so that nobody reads half a file


if __name__ == "__main__" and not SCHEMA.exists():
    fetch()
