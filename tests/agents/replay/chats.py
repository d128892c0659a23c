"""Scripted conversations, as OpenAI chat messages."""

import json

from agents.logs.layouts import conversation_from
from agents.replay.judging import judge_conversation


def step(*calls):
    """One assistant turn and its results. Each call is a tool, its arguments and what came back."""
    made = [
        {"id": f"call_{number}", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        for number, (tool, arguments, _) in enumerate(calls)
    ]
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": said if isinstance(said, str) else json.dumps(said)}
        for call, (_, _, said) in zip(made, calls, strict=True)
    ]
    return [{"role": "assistant", "content": None, "tool_calls": made}, *results]


def chat(*calls, task="Help me."):
    return [{"role": "user", "content": task}, *(turn for call in calls for turn in step(call))]


def conversation(messages, **envelope):
    return conversation_from({"messages": messages, **envelope}, name="t")


def replay(policy, messages, **envelope):
    return judge_conversation(policy, conversation(messages, **envelope)).line()
