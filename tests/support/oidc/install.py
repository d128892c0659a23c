"""Run this file to install npm's oidc-provider into a cache folder. That needs only Python and npm."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION = "9.16.1"
FOLDER = Path(__file__).resolve().parents[3] / ".oidc_cache" / VERSION


def install():
    if FOLDER.exists():
        return
    if not shutil.which("npm"):
        sys.exit("Installing oidc-provider needs npm.")
    FOLDER.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as scratch:
        (made := Path(scratch) / "made").mkdir()
        options = ["--prefix", str(made), "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
        subprocess.run(["npm", "install", *options, f"oidc-provider@{VERSION}"], check=True, stdout=subprocess.DEVNULL)
        try:
            made.rename(FOLDER)  # so that nobody runs half of it
        except OSError:
            if not FOLDER.exists():  # another worker may have been quicker
                raise


if __name__ == "__main__":
    install()
