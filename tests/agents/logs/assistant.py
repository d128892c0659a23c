"""A real pydantic-ai agent with a scripted model, which holds the same two turns as graph.py."""

from pydantic_ai import Agent, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel


def get_order(order_id: str) -> dict:
    """Read an order."""
    return {"order_id": order_id} if order_id == "A" else {"error": "no such order"}


def refund(order_id: str) -> str:
    """Refund an order."""
    if order_id != "A":
        raise ModelRetry("declined")
    return "Refunded."


def calling(*calls):
    return [ToolCallPart(name, {"order_id": order}, id) for id, name, order in calls]


def scripted(messages, info):
    def saying(text):
        return [ToolCallPart("final_result", {"text": text}) if info.output_tools else TextPart(text)]

    script = [
        calling(("c1", "get_order", "A"), ("c2", "get_order", "B")),
        calling(("c3", "refund", "A")),
        saying("I refunded A."),
        calling(("c4", "refund", "B")),
        saying("I refunded B."),
    ]
    return ModelResponse(script[sum(message.kind == "response" for message in messages)])


def converse(**options):
    agent = Agent(FunctionModel(scripted), instructions="Help.", tools=[get_order, refund], **options)
    first = agent.run_sync("Refund A.", conversation_id="t-1")
    return agent.run_sync("And B.", message_history=first.all_messages())
