"""A LangGraph agent whose tools go through Countersign. It pauses while a person decides.

graph = build(model.bind_tools(openai_chat_tools(client.tools())), client, checkpointer)
"""

from langchain_core.messages import ToolMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import interrupt

from countersign_client import Countersign, key_for


def build(model, client: Countersign, checkpointer):
    def think(state: MessagesState):
        return {"messages": [model.invoke(state["messages"])]}

    def act(state: MessagesState, config):
        # A resumed node runs again from its first line. These keys are then the same, so nothing is proposed twice.
        step = (config["configurable"]["thread_id"], state["messages"][-1].id)
        calls = state["messages"][-1].tool_calls
        proposed = [client.propose(call["name"], call["args"], key=key_for(step, n)) for n, call in enumerate(calls)]
        while waiting := [each.id for each in proposed if each.state == "awaiting_approval"]:
            interrupt({"operations": waiting})
        says = [client.wait(each.id).say for each in proposed]
        return {"messages": [ToolMessage(say, tool_call_id=call["id"]) for say, call in zip(says, calls, strict=True)]}

    graph = StateGraph(MessagesState).add_node(think).add_node(act)
    graph.add_edge(START, "think").add_edge("act", "think")
    graph.add_conditional_edges("think", lambda state: "act" if state["messages"][-1].tool_calls else END)
    return graph.compile(checkpointer)
