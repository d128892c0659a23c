import os
import subprocess
import sys

from tests.support.installation import ROOT

LAUNCH = "import sys; from counterfoil.cli import main; sys.exit(main())"


def test_a_command_prints_a_yen_sign_where_the_locale_has_none(tmp_path):
    env = {"PATH": os.environ["PATH"], "COUNTERFOIL_HOME": str(tmp_path), "PYTHONIOENCODING": "ascii"}
    for arguments in (["init"], ["feed_cases", ROOT / "fixtures/demo/cases.jsonl"]):
        done = subprocess.run([sys.executable, "-c", LAUNCH, *arguments], env=env, capture_output=True)
        assert done.returncode == 0, done.stderr
    assert "¥" in done.stdout.decode()
