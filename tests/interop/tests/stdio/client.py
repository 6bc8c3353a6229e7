"""The Python SDK's client. Its arguments are a timeout in seconds, and the server's command."""

import asyncio
import sys

from mcp import Client, MCPError, StdioServerParameters


async def main(timeout: float, command: str, *args: str) -> int:
    async with Client(StdioServerParameters(command=command, args=list(args))) as client:
        tools = (await client.list_tools()).tools
        try:
            result = await client.call_tool(tools[0].name, {}, read_timeout_seconds=timeout)
        except MCPError as error:
            print(error)
            return 1
        print(result.model_dump()["content"][0]["text"])
        return 0


sys.exit(asyncio.run(main(float(sys.argv[1]), *sys.argv[2:])))
