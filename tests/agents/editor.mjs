// An editor on the protocol's own SDK. It starts its arguments as the agent, has one turn, picks the first
// option of every question, and prints all that reached it as JSON.
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";

const acp = await import(`${process.env.AGENTS}/node_modules/@agentclientprotocol/sdk/dist/acp.js`);
const agent = spawn(process.argv[2], process.argv.slice(3), { stdio: ["pipe", "pipe", "inherit"] });
const seen = { updates: [], questions: [], forbidden: [] };
const forbidden = async (request) => (seen.forbidden.push(request), { content: "", terminalId: "1" });
const editor = {
  sessionUpdate: async ({ update }) => void seen.updates.push(update),
  requestPermission: async ({ toolCall, options }) => {
    seen.questions.push(toolCall.title);
    return { outcome: { outcome: "selected", optionId: options[0].optionId } };
  },
  readTextFile: forbidden,
  writeTextFile: forbidden,
  createTerminal: forbidden,
};
const stream = acp.ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout));
const connection = new acp.ClientSideConnection(() => editor, stream);
const clientCapabilities = { fs: { readTextFile: true, writeTextFile: true }, terminal: true };
seen.hello = await connection.initialize({ protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities });
const server = { name: "tracker", command: "tracker", args: [], env: [{ name: "TOKEN", value: "made-up" }] };
const { sessionId } = await connection.newSession({ cwd: process.cwd(), mcpServers: [server] });
seen.end = await connection.prompt({ sessionId, prompt: [{ type: "text", text: "hi" }] });
agent.stdin.end();
await new Promise((resolve) => agent.on("exit", resolve));
console.log(JSON.stringify(seen));
