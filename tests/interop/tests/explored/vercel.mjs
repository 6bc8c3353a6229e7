// A streaming agent on Vercel's `ai`, with an HTTP tool and an MCP server's tools.

import { createRequire } from "node:module";

// An import would not search NODE_PATH.
const require = createRequire(import.meta.url);
const { createMCPClient } = require("@ai-sdk/mcp");
const { openai } = require("@ai-sdk/openai");
const { stepCountIs, streamText, tool } = require("ai");
const { z } = require("zod");

const lookup = tool({
  description: "Finds a customer",
  inputSchema: z.object({ id: z.number() }),
  async execute({ id }) {
    const response = await fetch(`${process.env.CHAOS_TEST_URL_SHOP}/customers/${id}`);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return response.json();
  },
});

const mcp = await createMCPClient({ transport: { type: "http", url: `${process.env.CHAOS_TEST_URL_TOOLS}/mcp` } });
try {
  const { fullStream } = streamText({
    model: openai.chat("gpt-4o"),
    tools: { lookup, ...(await mcp.tools()) },
    stopWhen: stepCountIs(5),
    prompt: "Refund customer 7.",
  });
  // `textStream` would hide the errors.
  for await (const part of fullStream) {
    if (part.type === "error") throw part.error;
    if (part.type === "text-delta") process.stdout.write(part.text);
  }
} finally {
  await mcp.close();
}
