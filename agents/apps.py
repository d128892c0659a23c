from django.apps import AppConfig


class AgentsConfig(AppConfig):
    name = "agents"

    def ready(self) -> None:
        from agents.adapters.endpoints import Http
        from agents.adapters.http import HttpTool
        from agents.adapters.mcp.servers import Mcp, Servers
        from agents.adapters.mcp.tool import McpTool
        from agents.children.terms import Children, check_terms
        from agents.llm.settings import ModelLimits
        from agents.replay.settings import Replay
        from agents.replies.rationale import rationale
        from agents.replies.wording import Claims, Replies
        from agents.statement.wording import Wording
        from sealing import tools
        from sealing.checks import judge
        from sealing.policy import Policy, ToolRule
        from sealing.runs import lifecycle

        Policy.register(Servers, Children, ModelLimits, Replay, Replies, Wording)
        ToolRule.register(Http, Mcp, Claims)
        tools.by_section.update(http=HttpTool, mcp=McpTool)
        judge.CHECKS.append(rationale)
        lifecycle.open_checks.append(check_terms)
