import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from agents.observing.intake import observe
from sealing.workspaces.actors import gate as gate_of
from sealing.workspaces.policy_files import read_policy
from tests.agents.drafting.businesses import billing, hotel, scripts
from tests.benchmarks.drafting import conversation_of


def logs(folder, business, extra=""):
    path = folder / f"{business.__name__}.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in scripts(business, 4, "command")) + extra)
    return path


def run(*arguments, errors=None):
    call_command("draft_policy", *map(str, arguments), stdout=(out := StringIO()), stderr=errors or StringIO())
    return out.getvalue()


def test_it_writes_a_policy_that_loads_and_says_what_to_run_next(tmp_path):
    said = run(logs(tmp_path, hotel), "--out", tmp_path / "new" / "policy")
    assert "add_breakfast" in read_policy(tmp_path / "new" / "policy").policy.tools
    assert "from 4 conversations: 2 reads and 2 actions" in said
    assert "counterfoil replay --policy" in said


def test_it_replaces_a_policy_and_its_conditions_only_with_force(tmp_path):
    run(logs(tmp_path, hotel), "--out", tmp_path)
    with pytest.raises(CommandError, match="--force"):
        run(logs(tmp_path, billing), "--out", tmp_path)
    assert "add_breakfast" in read_policy(tmp_path).policy.tools
    run(logs(tmp_path, billing), "--out", tmp_path, "--force")
    assert "refundInvoice" in read_policy(tmp_path).policy.tools


def test_it_names_what_it_could_not_read_and_drafts_from_the_rest(tmp_path):
    with pytest.raises(CommandError, match="1 part of the logs could not be read"):
        run(logs(tmp_path, hotel, "{broken\n"), "--out", tmp_path, errors=(errors := StringIO()))
    assert "hotel.jsonl" in errors.getvalue()
    assert "add_breakfast" in read_policy(tmp_path).policy.tools


def test_it_writes_nothing_without_a_tool_or_without_a_source(tmp_path):
    with pytest.raises(CommandError, match="nothing was written"):
        run(tmp_path / "missing.jsonl", "--out", tmp_path / "out")
    with pytest.raises(CommandError, match="either log files or --observed"):
        run("--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_it_drafts_from_what_a_workspace_has_observed(gate, tmp_path):
    for row in scripts(hotel, 3, "observed"):
        observe(conversation=conversation_of(row), actor=gate_of(gate.workspace))
    assert "from 3 conversations" in run("--observed", "--out", tmp_path)
    assert "add_breakfast" in read_policy(tmp_path).policy.tools
