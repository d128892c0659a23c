import json
import os
import subprocess
import sys

from tests.agents.observing.shop import POLICY, ticket


def test_a_closed_pipe_ends_a_command_quietly(tmp_path):
    (tmp_path / "policy.toml").write_text(POLICY)
    (log := tmp_path / "log.json").write_text(json.dumps(ticket("t")))
    reading, writing = os.pipe()
    os.close(reading)
    launch = "import sys; from counterfoil.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", launch, "replay", "--policy", tmp_path, log]
    environment = os.environ | {"COUNTERFOIL_HOME": str(tmp_path / "home")}
    ended = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, env=environment, check=False)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (141, b"")
