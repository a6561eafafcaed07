"""A Pydantic AI agent whose tools go through Countersign. It pauses while a person decides.

agent = Agent(model, tools=tools(client), output_type=[str, DeferredToolRequests])
"""

from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests, DeferredToolResults, RunContext, Tool

from countersign_client import Countersign, key_for


def tools(client: Countersign) -> list[Tool]:
    return [_tool(client, each.name, each.description, each.arguments) for each in client.tools()]


def _tool(client: Countersign, name: str, description: str, schema: dict) -> Tool:
    def call(context: RunContext, /, **arguments) -> str:
        # A resumed run calls this again. Call ids are not always unique, so the arguments are part of the key.
        key = key_for(context.conversation_id, context.tool_call_id, arguments)
        operation = client.propose(name, arguments, key=key)
        if operation.state == "awaiting_approval":
            raise ApprovalRequired({"operation": operation.id})
        return client.wait(operation.id).say

    return Tool.from_schema(call, name, description, schema, takes_ctx=True)


def resume(agent: Agent, messages: list, paused: DeferredToolRequests):
    """`messages` and `paused` are `all_messages()` and `output` of the run that paused."""
    # This only lets the run go on. Nothing on the agent's side can approve the action.
    go_on = DeferredToolResults(approvals={call.tool_call_id: True for call in paused.approvals})
    return agent.run_sync(message_history=messages, deferred_tool_results=go_on)
