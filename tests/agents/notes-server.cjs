// An MCP server over stdio. Its one tool appends a line to the file that its argument names.
const { appendFileSync } = require("node:fs");
const { createInterface } = require("node:readline");

const inputSchema = { type: "object", properties: { text: { type: "string" } } };
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {}, resources: {} },
    serverInfo: { name: "notes", version: "1" },
  }),
  "resources/list": () => ({ resources: [{ uri: "notes://all", name: "all" }] }),
  "tools/list": () => ({ tools: [{ name: "add_note", description: "Adds a note", inputSchema }] }),
  "tools/call": (call) => {
    appendFileSync(process.argv[2], `${call.arguments.text}\n`);
    return { content: [{ type: "text", text: "noted" }] };
  },
};

createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const answer = methods[method]
    ? { result: methods[method](params) }
    : { error: { code: -32601, message: "no such method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
