// An editor on the protocol's own SDK. It starts its arguments as the agent, has one turn, picks the first
// option of every question, and prints all that reached it as JSON.
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";

const acp = await import(`${process.env.AGENTS}/node_modules/@agentclientprotocol/sdk/dist/v1/stable/acp.js`);
const agent = spawn(process.argv[2], process.argv.slice(3), { stdio: ["pipe", "pipe", "inherit"] });
const seen = { updates: [], questions: [], forbidden: [] };
const forbidden = ({ params }) => (seen.forbidden.push(params), { content: "", terminalId: "1" });
const { client: ours, agent: theirs } = acp.methods;
const editor = acp
  .client({ name: "editor" })
  .onNotification(ours.session.update, ({ params }) => void seen.updates.push(params.update))
  .onRequest(ours.session.requestPermission, ({ params }) => {
    seen.questions.push(params.toolCall.title);
    return { outcome: { outcome: "selected", optionId: params.options[0].optionId } };
  })
  .onRequest(ours.fs.readTextFile, forbidden)
  .onRequest(ours.fs.writeTextFile, forbidden)
  .onRequest(ours.terminal.create, forbidden);
await editor.connectWith(acp.ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout)), async (peer) => {
  const clientCapabilities = { fs: { readTextFile: true, writeTextFile: true }, terminal: true };
  const server = { name: "tracker", command: "tracker", args: [], env: [{ name: "TOKEN", value: "made-up" }] };
  seen.hello = await peer.request(theirs.initialize, { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities });
  const { sessionId } = await peer.request(theirs.session.new, { cwd: process.cwd(), mcpServers: [server] });
  seen.end = await peer.request(theirs.session.prompt, { sessionId, prompt: [{ type: "text", text: "hi" }] });
});
agent.stdin.end();
await new Promise((resolve) => agent.on("exit", resolve));
console.log(JSON.stringify(seen));
