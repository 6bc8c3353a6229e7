// The TypeScript SDK's client. Its arguments are a timeout in seconds, and the server's command.

const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function main([seconds, command, ...args]) {
  const client = new Client({ name: "agent", version: "1" });
  await client.connect(new StdioClientTransport({ command, args }));
  const { tools } = await client.listTools();
  try {
    const result = await client.callTool({ name: tools[0].name }, undefined, { timeout: seconds * 1000 });
    console.log(result.content[0].text);
  } catch (error) {
    console.log(error.message);
    process.exitCode = 1;
  }
  await client.close();
}

main(process.argv.slice(2));
