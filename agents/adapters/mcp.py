"""Tools of upstream MCP servers. The policy alone gives risk, schema and description: a server's hints are not read."""

import json
from datetime import datetime

from agents.adapters.exchange import NotSent
from agents.adapters.mcp_servers import Mcp, servers_of
from counterfoil.canonical import Json, parse
from counterfoil.errors import InvalidJson
from sealing.checks import paths
from sealing.checks.values import Binding, Proposal, Trace, refuse
from sealing.policy import Policy
from sealing.refusals import Unavailable
from sealing.states import State
from sealing.tools import Attempt, Call, Outcome, Tool, selected_by, tool_for


@selected_by("mcp")
class McpTool(Tool):
    has_executor = True

    def __init__(self, name: str, policy: Policy) -> None:
        super().__init__(name, policy)
        self.mcp = self.rule.required_section(Mcp)
        if self.mcp.server not in servers_of(policy):
            raise ValueError(f"tools.{name}.mcp.server: there is no [mcp_servers.{self.mcp.server}]")
        self.server = servers_of(policy)[self.mcp.server]
        self.timeout, self.resend_within = self.server.timeout, self.mcp.resend_within

    def check_rule(self) -> None:
        if look_up := self.mcp.look_up:
            rule = self.policy.tools.get(look_up.tool)
            if rule is None or rule.risk != "read" or not tool_for(self.policy, look_up.tool).has_executor:
                raise ValueError(f"tools.{self.name}.mcp.look_up.tool: not a read that the gate can serve")
            if not look_up.arguments:
                raise ValueError(f"tools.{self.name}.mcp.look_up.arguments: give one that names the effect")

    def definition(self) -> Json:
        return super().definition() | {"server": self.server.model_dump(mode="json", exclude_defaults=True)}

    def bind(self, proposal: Proposal, trace: Trace, now: datetime) -> Binding:
        binding = super().bind(proposal, trace, now)
        reasons = list(binding.reasons)
        if self.mcp.idempotency_argument in binding.input:
            reasons.append(refuse("invalid_input", f"{self.mcp.idempotency_argument} is set by the gate."))
        summary = f"Call {self.mcp.tool or self.name} on the MCP server {self.mcp.server}."
        return binding.model_copy(update={"summary": summary, "reasons": tuple(reasons)})

    def read(self, call: Call) -> Json:
        output, is_error = self._call(call.workspace, call.arguments)
        if is_error:
            # The start of it, which tells an agent what to mend. A failed read vouches for nothing.
            raise Unavailable(f"the tool reported an error: {output!r:.500}")
        return output

    def execute(self, attempt: Attempt) -> Outcome:
        # That a resend failed says nothing of the sending before it.
        failed = State.FAILED if attempt.number == 1 else State.QUARANTINED
        key = {self.mcp.idempotency_argument: attempt.idempotency_key} if self.mcp.idempotency_argument else {}
        try:
            output, is_error = self._call(attempt.workspace, attempt.request | key)
        except NotSent as error:
            return Outcome(failed, {"error": str(error)})
        if len(json.dumps(output)) > self.policy.limits.output_bytes:
            output = {"note": f"the answer is larger than {self.policy.limits.output_bytes:,} bytes"}
        if not is_error:
            return Outcome(State.DONE, output)
        # Servers report any exception so, even one that came after the money had moved.
        on_error = self.mcp.on_error or ("quarantined" if self.rule.risk == "irreversible" else "failed")
        state = failed if on_error == "failed" else State.QUARANTINED
        return Outcome(state, {"error": "the tool reported an error", "answer": output})

    def look_up(self, attempt: Attempt) -> Outcome | None:
        look_up, known = self.mcp.look_up, attempt.input | {"idempotency_key": attempt.idempotency_key}
        if look_up is None or not known.keys() >= set(look_up.arguments.values()):
            return None
        arguments = {theirs: known[ours] for theirs, ours in look_up.arguments.items()}
        output = tool_for(self.policy, look_up.tool).read(Call(attempt.workspace, "", "", arguments))
        found = [each for each in paths.select(look_up.found, output) if each]
        return Outcome(State.DONE, found[0]) if len(found) == 1 else None

    def _call(self, workspace: str, arguments: dict[str, Json]) -> tuple[Json, bool]:
        """The output, and whether the tool calls it an error."""
        from agents.adapters.mcp_sessions import Session

        session = Session(self.server, workspace=workspace, max_bytes=self.policy.limits.output_bytes)
        result = session.call(self.mcp.tool or self.name, arguments, pin=self.mcp.pin)
        # Once parsed, since JSON inside text may spell a secret with escapes.
        return session.credentials.strike(_content(result)), bool(result.get("isError"))


def _content(result: Json) -> Json:
    """The structured content, or else the text, parsed if it is JSON. Other blocks stay as they came."""
    if "structuredContent" in result:
        return result["structuredContent"]
    blocks = [_parsed(block["text"]) if block["type"] == "text" else block for block in result["content"]]
    return blocks[0] if len(blocks) == 1 else blocks


def _parsed(text: str) -> Json:
    try:
        return parse(text)
    except InvalidJson:
        return text
