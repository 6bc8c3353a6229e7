"""A streaming agent on openai-agents, with an HTTP tool and an MCP server's tools."""

import asyncio
import os

import httpx2
from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp

SHOP = os.environ["CHAOS_TEST_URL_SHOP"]
TOOLS = os.environ["CHAOS_TEST_URL_TOOLS"]
# The defaults are 5 s, which a busy machine could use up.
TIMEOUT = 120


@function_tool
async def lookup(id: int) -> str:
    """Finds a customer."""
    async with httpx2.AsyncClient(timeout=TIMEOUT) as client:
        response = await client.get(f"{SHOP}/customers/{id}")
    return response.raise_for_status().json()["name"]


async def main():
    set_tracing_disabled(True)
    params = {"url": f"{TOOLS}/mcp", "timeout": TIMEOUT}
    server = MCPServerStreamableHttp(params, cache_tools_list=True, client_session_timeout_seconds=TIMEOUT)
    async with server:
        agent = Agent(name="Support", model="gpt-4o", tools=[lookup], mcp_servers=[server])
        result = Runner.run_streamed(agent, "Refund customer 7.")
        async for _ in result.stream_events():
            pass
    print(result.final_output)


asyncio.run(main())
