"""A real LangGraph agent with a scripted model. Run as a program, it holds two turns of one thread."""

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def get_order(order_id: str) -> dict:
    """Read an order."""
    return {"order_id": order_id} if order_id == "A" else {"error": "no such order"}


@tool
def refund(order_id: str) -> str:
    """Refund an order."""
    if order_id != "A":
        raise RuntimeError("declined")
    return "Refunded."


def calling(*calls):
    return AIMessage(
        "", tool_calls=[{"id": id, "name": name, "args": {"order_id": order}} for id, name, order in calls]
    )


class Scripted(BaseChatModel):
    _llm_type = "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        script = [
            calling(("c1", "get_order", "A"), ("c2", "get_order", "B")),
            calling(("c3", "refund", "A")),
            AIMessage("I refunded A."),
            calling(("c4", "refund", "B")),
            AIMessage("I refunded B."),
        ]
        return ChatResult(generations=[ChatGeneration(message=script[sum(m.type == "ai" for m in messages)])])


def converse(config):
    tools = [get_order, refund]
    model = Scripted().bind(tools=[convert_to_openai_tool(each) for each in tools])
    builder = StateGraph(MessagesState)
    builder.add_node("agent", lambda state: {"messages": [model.invoke([("system", "Help."), *state["messages"]])]})
    builder.add_node("tools", ToolNode(tools, handle_tool_errors=True))
    builder.add_edge(START, "agent")
    builder.add_conditional_edges("agent", tools_condition)
    builder.add_edge("tools", "agent")
    graph = builder.compile(checkpointer=InMemorySaver())
    for text in ("Refund A.", "And B."):
        graph.invoke({"messages": [("user", text)]}, config)
    return graph


if __name__ == "__main__":
    converse({"configurable": {"thread_id": "t-1"}, "metadata": {"user_id": "u-1"}})
