from django.apps import AppConfig


class AgentsConfig(AppConfig):
    name = "agents"

    def ready(self) -> None:
        from agents.adapters.endpoints import Http
        from agents.adapters.http import HttpTool
        from agents.adapters.mcp.servers import Mcp, Servers
        from agents.adapters.mcp.tool import McpTool
        from agents.adapters.reported import ReportedTool, Results
        from agents.children.terms import Children, check_terms
        from agents.llm.settings import ModelLimits
        from agents.observing import audit, erasure, judging
        from agents.reader.answers import tells_of_failure
        from agents.replay.settings import Replay
        from agents.replies.rationale import rationale
        from agents.replies.wording import Claims, Replies
        from agents.statement.wording import Wording
        from ledger.audit import auditors
        from sealing import tools
        from sealing.audit.erasure import erasers
        from sealing.checks import judge
        from sealing.jobs import queue
        from sealing.policy import Policy, ToolRule
        from sealing.runs import lifecycle
        from sealing.workspaces import policies

        Policy.register(Servers, Children, ModelLimits, Replay, Replies, Wording)
        ToolRule.register(Http, Mcp, Results, Claims)
        tools.by_section.update(http=HttpTool, mcp=McpTool, result=ReportedTool)
        tools.failure_readers.append(tells_of_failure)
        judge.CHECKS.append(rationale)
        lifecycle.open_checks.append(check_terms)
        auditors.append(audit.audit_observations)
        erasers.append(erasure.erase_named)
        policies.on_load.append(judging.follow_policy)
        queue.register(judging.judge_soon)
