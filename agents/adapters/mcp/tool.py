"""Tools of upstream MCP servers. The policy alone gives risk, schema and description: a server's hints are not read."""

import json
import re
from dataclasses import replace
from datetime import datetime, timedelta

from agents.adapters import outcomes, paging, storable
from agents.adapters.calling import NotSent, StaleToken
from agents.adapters.mcp.servers import Mcp, servers_of
from counterfoil.canonical import Json
from counterfoil.errors import InvalidJson
from sealing.checks.values import Binding, Proposal, RunHistory, refuse
from sealing.policy import Policy
from sealing.refusals import Unavailable, Unreadable
from sealing.states import State
from sealing.tools import Attempt, Call, Outcome, Tool, tool_for

_MEDIA = ("image", "audio")


class McpTool(Tool):
    has_executor = True

    def __init__(self, name: str, policy: Policy) -> None:
        super().__init__(name, policy)
        self.mcp = self.rule.required_section(Mcp)
        if self.mcp.server not in servers_of(policy):
            raise ValueError(f"tools.{name}.mcp.server: there is no [mcp_servers.{self.mcp.server}]")
        self.server = servers_of(policy)[self.mcp.server]
        self.timeout, self.resend_within = self.server.timeout, self.mcp.resend_within
        if self.server.oauth:
            self.timeout += self.server.oauth.timeout
        self.verbs = {outcomes.verb_of(name), outcomes.verb_of(self.mcp.tool or name)}

    def check_rule(self) -> None:
        place = f"tools.{self.name}.mcp"
        self.mcp.check_keys(place, is_read=self.rule.risk == "read")
        if look_up := self.mcp.look_up:
            rule = self.policy.tools.get(look_up.tool)
            if rule is None or rule.risk != "read" or not tool_for(self.policy, look_up.tool).has_executor:
                raise ValueError(f"{place}.look_up.tool: not a read that the gate can serve")
            if not look_up.arguments:
                raise ValueError(f"{place}.look_up.arguments: give one that names the effect")
            if "provider_ref" in look_up.arguments.values() and not self.mcp.provider_ref:
                raise ValueError(f"{place}.provider_ref: say where the answer has it, for the look-up")

    def definition(self) -> Json:
        return super().definition() | {"server": self.server.model_dump(mode="json", exclude_defaults=True)}

    def bind(self, proposal: Proposal, history: RunHistory, now: datetime) -> Binding:
        binding = super().bind(proposal, history, now)
        reasons = list(binding.reasons)
        if self.mcp.idempotency_argument in binding.input:
            reasons.append(refuse("invalid_input", f"{self.mcp.idempotency_argument} is set by the gate."))
        summary = f"Call {self.mcp.tool or self.name} on the MCP server {self.mcp.server}."
        return binding.model_copy(update={"summary": summary, "reasons": tuple(reasons)})

    def read(self, call: Call) -> Json:
        def fetch(cursor: Json, timeout: timedelta) -> paging.Page:
            onward = {self.mcp.pages.argument or "": cursor} if self.mcp.pages and cursor is not None else {}
            try:
                output, result = self._call(call.workspace, call.arguments | onward, timeout)
            except StaleToken:
                output, result = self._call(call.workspace, call.arguments | onward, timeout)
            if result.get("isError"):
                # Quoting the error is safe, because a failed read is never evidence.
                raise Unavailable(f"the tool reported an error: {output!r:.500}")
            outcomes.check_read(output, self.mcp)
            return paging.Page(output)

        return paging.read(fetch, call.arguments, self.mcp, self.server.timeout, self.policy.limits.output_bytes)

    def execute(self, attempt: Attempt) -> Outcome:
        outcome = self._send(attempt)
        if len(json.dumps(outcome.result)) > (limit := self.policy.limits.output_bytes):
            outcome = replace(outcome, result={"note": f"the answer is larger than {limit:,} bytes"})
        return outcomes.of_send(outcome, attempt.number)

    def look_up(self, attempt: Attempt) -> Outcome | None:
        look_up, known = self.mcp.look_up, attempt.input | {"idempotency_key": attempt.idempotency_key}
        if self.mcp.provider_ref:
            known["provider_ref"] = attempt.provider_ref or None
        if look_up is None or any(known.get(ours) is None for ours in look_up.arguments.values()):
            return None
        arguments = {theirs: known[ours] for theirs, ours in look_up.arguments.items()}
        output = tool_for(self.policy, look_up.tool).read(Call(attempt.workspace, "", "", arguments))
        return outcomes.of_look_up(output, look_up.found, self.mcp, verbs=self.verbs)

    def _send(self, attempt: Attempt) -> Outcome:
        from agents.adapters.mcp.sessions import CallError

        key = {self.mcp.idempotency_argument: attempt.idempotency_key} if self.mcp.idempotency_argument else {}
        try:
            output, result = self._call(attempt.workspace, attempt.request | key, self.server.timeout)
        except NotSent as error:
            return Outcome(State.FAILED, {"error": str(error)}, retry_after=error.retry_after)
        except CallError as error:
            return self._of_error({"error": str(error)})
        if result.get("isError"):
            reported = {"error": "the tool reported an error", "answer": output}
            if outcomes.claims_success(output, self.mcp):
                attention = "The tool reported an error, but its answer says that the call went through."
                return Outcome(State.QUARANTINED, reported, attention=attention)
            return self._of_error(reported)
        outcome = outcomes.of_effect(output, self.mcp, verbs=self.verbs)
        is_opaque = "structuredContent" not in result and any(block["type"] != "text" for block in result["content"])
        if outcome.state == State.DONE and is_opaque and not self.mcp.status:
            attention = "The answer has an image or a resource, which proves nothing. Add a `status` or a `look_up`."
            return replace(outcome, state=State.QUARANTINED, attention=attention)
        return outcome

    def _of_error(self, result: Json) -> Outcome:
        # A server reports any exception as an error, even one raised after it paid.
        default = "quarantined" if self.rule.risk == "irreversible" else "failed"
        if (self.mcp.on_error or default) == "failed":
            return Outcome(State.FAILED, result)
        advice = self.mcp.advise('on_error = "failed"')
        attention = f"The tool reported an error. If it does so only when it has done nothing, {advice}."
        return Outcome(State.QUARANTINED, result, attention=attention)

    def _call(self, workspace: str, arguments: dict[str, Json], timeout: timedelta) -> tuple[Json, Json]:
        """The output, and the MCP result that it was taken from."""
        from agents.adapters.mcp.sessions import Session

        server = self.server.model_copy(update={"timeout": timeout})
        session = Session(server, workspace=workspace, max_bytes=self.policy.limits.output_bytes)
        result = session.call(self.mcp.tool or self.name, arguments, pin=self.mcp.pin)
        # The Python SDK wraps every value but an object in {"result": ...}, and its schema shows that it has.
        fields = (session.definition.get("outputSchema") or {}).get("properties", {})
        try:
            output = storable.repaired(
                _content(result, unwrap=list(fields) == ["result"] and not self._names_wrapper())
            )
        except InvalidJson as error:
            raise Unreadable(f"the output cannot be stored: {error}") from None
        # Redact after parsing, because JSON inside text may spell a secret with escapes.
        return session.credentials.redact(output), result

    def _names_wrapper(self) -> bool:
        """Whether a path in the policy goes through `result`. Unwrapping would hide changes from its recheck."""
        named, starts = list(self.rule.trusted), ["$.", f"$.reads.{self.name}[*].output."]
        for rule in self.policy.tools.values():
            named += [derived.path for derived in rule.derive.values()]
            if (mcp := rule.section(Mcp)) and mcp.look_up and mcp.look_up.tool == self.name:
                named.append(mcp.look_up.found)
            for label, need in rule.needs.items():
                if need.tool == self.name:
                    named += [*need.recheck, *need.require, *need.equals.values()]
                    starts.append(f"$.evidence.{label}.")
        wrapped = re.compile(f"({'|'.join(map(re.escape, starts))})result\\b|\\$\\[.result.\\]")
        return any(map(wrapped.match, named))


def _content(result: Json, *, unwrap: bool) -> Json:
    if "structuredContent" not in result:
        blocks = [_parsed(block["text"]) if block["type"] == "text" else block for block in result["content"]]
        return blocks[0] if len(blocks) == 1 else blocks
    value = result["structuredContent"]
    if unwrap and isinstance(value, dict) and list(value) == ["result"]:
        value = _parsed(value["result"]) if isinstance(value["result"], str) else value["result"]
    if media := [block for block in result["content"] if block["type"] in _MEDIA]:
        return value | {"mcp_media": media} if isinstance(value, dict) else [value, *media]
    return value


def _parsed(text: str) -> Json:
    try:
        return storable.parse(text)
    except InvalidJson:
        return text
