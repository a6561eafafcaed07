"""Proposes one action with the official MCP client, and follows it to its end.

COUNTERSIGN_TOKEN=... python mcp_client.py send_reminder '{"invoice_id": "INV-1"}'
"""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

AT_REST = ("completed", "rejected", "expired", "cancelled", "failed", "manual_review")


async def act(url: str, token: str, tool: str, arguments: dict, tell=print, mode: str = "auto") -> dict:
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=30) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
    ):
        # An identical call finds the same operation, so it is safe to run this again after a crash.
        operation = (await client.call_tool(tool, arguments)).structured_content
        tell(operation)
        while operation["state"] not in AT_REST:
            asked = {"operation_id": operation["id"], "wait_seconds": 20}
            operation = (await client.call_tool("check-operation", asked)).structured_content
        return operation


if __name__ == "__main__":
    url, token = os.environ.get("COUNTERSIGN_URL", "http://127.0.0.1:8000"), os.environ["COUNTERSIGN_TOKEN"]
    ended = asyncio.run(act(url, token, sys.argv[1], json.loads(sys.argv[2]), lambda each: print(each["say"])))
    print(ended["say"])
