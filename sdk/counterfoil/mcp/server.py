"""The policy's tools under their own names and schemas, and beside them the gate's own."""

from typing import Any

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from counterfoil.client import AsyncClient, Refused, Unavailable
from counterfoil.client.answers import Catalogue, Tool
from counterfoil.mcp import results
from counterfoil.mcp.own_tools import OWN, Propose, Redeem, Report, listing_of

INSTRUCTIONS = (
    "Calls to these tools pass through Counterfoil. One that answers `waiting` has NOT happened: a person must "
    "approve it. Say so, and follow it with counterfoil_status. Sending the same call again is safe: it finds the "
    "same action. Tell the user that something is done only when its state is `done`."
)


async def catalogue_of(gate: AsyncClient) -> Catalogue:
    catalogue = await gate.tools(all=True)  # a tool that is not offered can still be called
    if catalogue.run is None:
        raise Refused(403, "wrong_role", "MCP needs a run's token or an agent's: the credential fixes the run.")
    return catalogue


def server_for(gate: AsyncClient, catalogue: Catalogue | None = None) -> Server[Any]:
    """Pass `catalogue` only if the server serves one request: the policy or the token's run may change."""

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        try:
            tools = (catalogue or await catalogue_of(gate)).tools
        except (Refused, Unavailable) as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        offered = [tool for tool in tools if tool.offered and tool.name not in OWN]
        has_permits = any(tool.risk != "read" and not tool.has_executor for tool in offered)
        own = [tool for tool in OWN.values() if has_permits or tool not in (Redeem, Report)]
        return types.ListToolsResult(tools=[*map(_listing, offered), *map(listing_of, own)])

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            return await _call(gate, catalogue or await catalogue_of(gate), params.name, params.arguments or {})
        except Refused as refusal:
            return results.failure(refusal.code, refusal.detail)
        except Unavailable as error:
            return results.failure("unavailable", f"{error}. The same call can safely be sent again.")

    return Server(
        "counterfoil",
        instructions=INSTRUCTIONS,
        get_tool_input_schema=lambda name: None,  # no argument travels in a header
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def _call(gate: AsyncClient, catalogue: Catalogue, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
    run = gate.run(catalogue.run or "")
    if name in OWN:
        return await OWN[name].parse(arguments).call(run)
    if (tool := catalogue.find(name)) and tool.risk == "read":
        return results.of_reading(await run.read(name, arguments))
    # Even a tool that is not listed, so that the attempt is sealed and refused like any other.
    return await Propose(tool=name, input=arguments).call(run)


def _listing(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema={"properties": {}} | tool.input_schema | {"type": "object"},
        annotations=types.ToolAnnotations(
            read_only_hint=tool.risk == "read", destructive_hint=tool.risk == "irreversible", idempotent_hint=True
        ),
    )
