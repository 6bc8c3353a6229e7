// A server on the TypeScript SDK.

const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");

const server = new McpServer({ name: "shop", version: "1" });
server.registerTool("lookup", {}, () => ({ content: [{ type: "text", text: "größe" }] }));
server.connect(new StdioServerTransport());
