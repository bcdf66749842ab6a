// An ACP agent for what no real one does on demand. Its argument maps each method to what it prints:
// messages, plain lines, or "exit". A later page of a list is found by its cursor, and each
// answer to a request of its own takes the next of `answers`. Every message that it receives is
// appended to ./received.

const { appendFileSync } = process.getBuiltinModule("node:fs");
const script = JSON.parse(process.argv[2]);
const lines = process.getBuiltinModule("node:readline").createInterface({ input: process.stdin });
let promptId;

lines.on("line", (line) => {
  appendFileSync("received", `${line}\n`);
  const { id, method, params } = JSON.parse(line);
  if (method === "session/prompt") promptId = id;
  const steps = method ? script[params?.cursor ?? method] : script.answers?.shift();
  for (const step of [steps ?? []].flat()) {
    if (step === "exit") process.exit(3);
    const message = step.update
      ? { method: "session/update", params: { sessionId: "s", update: step.update } }
      : { id: (method && id) ?? promptId, ...step };
    console.log(typeof step === "string" ? step : JSON.stringify({ jsonrpc: "2.0", ...message }));
  }
});
