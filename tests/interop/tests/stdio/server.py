"""A server on the Python SDK."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("shop")


@server.tool()
def lookup() -> str:
    return "größe"


server.run()
