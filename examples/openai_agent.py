"""An agent of the OpenAI Agents SDK whose tools go through Countersign. It pauses while a person decides.

agent = Agent(name="Assistant", tools=tools(client, conversation_id))
"""

import asyncio
import json

from agents import Agent, FunctionTool, Runner, RunState

from countersign_client import Countersign, key_for, openai_tools


def tools(client: Countersign, conversation: str) -> list[FunctionTool]:
    return [_tool(client, conversation, definition) for definition in openai_tools(client.tools())]


def _tool(client: Countersign, conversation: str, definition: dict) -> FunctionTool:
    async def propose(arguments: dict, call_id: str):
        # Call ids are not always unique, so the arguments are part of the key.
        key = key_for(conversation, call_id, arguments)
        return await asyncio.to_thread(client.propose, definition["name"], arguments, key=key)

    async def must_pause(context, arguments: dict, call_id: str) -> bool:
        return (await propose(arguments, call_id)).state == "awaiting_approval"

    async def invoke(context, arguments: str) -> str:
        operation = await propose(json.loads(arguments), context.tool_call_id)  # The same key: the same operation.
        return (await asyncio.to_thread(client.wait, operation.id)).say

    return FunctionTool(
        name=definition["name"],
        description=definition["description"],
        params_json_schema=definition["parameters"],
        strict_json_schema=definition["strict"],
        needs_approval=must_pause,
        on_invoke_tool=invoke,
    )


async def resume(agent: Agent, saved: str):
    """`saved` is `result.to_state().to_string()` of the run that paused."""
    state = await RunState.from_string(agent, saved)
    for call in state.get_interruptions():
        state.approve(call)  # This only lets the run go on. Nothing on the agent's side can approve the action.
    return await Runner.run(agent, state)
