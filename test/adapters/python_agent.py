"""Drives examples/python/gate.py: `python python_agent.py SCENARIO` prints JSON lines."""

import json
import sys

from gate import Gate, JsonObject, NothingHappenedError, refund
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command


def run_graph() -> None:
    """Makes two tool calls, and resumes the graph for each line of stdin."""
    builder = StateGraph(MessagesState).add_node("tools", ToolNode([refund]))
    graph = builder.add_edge(START, "tools").compile(checkpointer=InMemorySaver())
    config: RunnableConfig = {"configurable": {"thread_id": "thread"}}
    tool_calls = [
        {"id": f"call_{cents}", "name": "refund", "args": {"order": "G1", "cents": cents}}
        for cents in (100, 4200)
    ]
    state = graph.invoke({"messages": [AIMessage("", tool_calls=tool_calls)]}, config)
    while interrupts := state.get("__interrupt__"):
        print(json.dumps(interrupts[0].value), flush=True)
        resume_value = input()
        state = graph.invoke(Command(resume=resume_value) if resume_value else None, config)
    print(json.dumps([message.content for message in state["messages"][1:]]))


def run_behavior(payload: JsonObject, _operation_id: str) -> object:
    match payload["order"]:
        case "refuses":
            raise NothingHappenedError("No such order.")
        case "raises":
            raise TimeoutError
        case "blocks":
            return input()
        case "returns-long-id":
            return 2**63 - 1
        case _:
            return object()


if sys.argv[1] == "graph":
    run_graph()
else:
    for order in sys.argv[1:]:
        gate = Gate("refund", lambda payload: payload["order"], run_behavior)
        print(gate.call({"order": order, "cents": 1}, timeout=0).status, flush=True)
