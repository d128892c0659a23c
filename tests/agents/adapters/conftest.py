"""An upstream MCP server, with its tools in the policy."""

import json
import sys

import pytest

from tests.support import mcp_upstream
from tests.support.mcp_tools import load
from tests.support.mcp_upstream import NEW, TOOLS, McpUpstream
from tests.support.upstream import Upstream


@pytest.fixture
def server(request, gate, tmp_path, monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_DEFAULT_DB_TOKEN", "s3cr3t-t0ken")
    way, revision = getattr(request, "param", ("http", NEW))
    server = McpUpstream(tmp_path, revision)
    server.offer(TOOLS)
    with Upstream() as server.http:
        server.http.answers["/mcp"] = server.over_http
        command = json.dumps([sys.executable, "-S", mcp_upstream.__file__, str(tmp_path), revision])
        server.table = (
            "[mcp_servers.db]\n"
            + {
                "http": f'url = "{server.http.url}/mcp"\nsecret_headers.Authorization = "DB_TOKEN"\n',
                "stdio": f'command = {command}\nsecret_env.TOKEN = "DB_TOKEN"\n',
            }[way]
        )
        load(gate, server)
        yield server
