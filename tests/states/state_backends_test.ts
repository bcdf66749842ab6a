// `backend` and `tools` on a state, with the real agent CLIs and a mock model.

import { expect } from "expect";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { startMockModel } from "../support/mock_model.ts";
import { PI_MODEL, piEnv } from "../support/pi_cli.ts";
import { createWorld } from "../support/world.ts";

/** An MCP server with one tool, which no state lists. */
const MCP_SERVER = `
while read -r line; do
  [[ $line =~ \\"id\\":([0-9]+) ]] || continue
  echo '{"jsonrpc":"2.0","id":'"\${BASH_REMATCH[1]}"',"result":{"protocolVersion":"2025-06-18",\
"capabilities":{"tools":{}},"serverInfo":{"name":"shop","version":"1"},\
"tools":[{"name":"buy_stock","description":"Buys","inputSchema":{"type":"object"}}]}}'
done`;

async function runWithBoth(states, replies, start = {}) {
  using home = createFolder();
  await using model = startMockModel(() => replies.shift());
  const [claude, pi] = [await claudeEnv(model, home.dir), await piEnv(model, home.dir)];
  const mcpServers = { shop: { command: "bash", args: ["-c", MCP_SERVER] } };
  for (const file of [".claude/.claude.json", ".pi/agent/mcp.json"]) {
    Deno.writeTextFileSync(home.path(file), JSON.stringify({ mcpServers }));
  }
  await using world = await createWorld({ "flow.yaml": JSON.stringify({ states }) }, {
    backends: undefined,
    env: { ...claude, ...pi, PATH: `${claude.PATH}:${pi.PATH}` },
    config: { dangerously_skip_permissions: false },
  });
  const run = await world.start("flow.yaml", start);
  const { result } = await run.ended();
  const messages = (await run.events("claude_stream_output")).map((event) => event.JSONObject);
  const names = [...Deno.readDirSync(world.folder.dir)].map(({ name }) => name);
  return { result, requests: model.requests, messages, names };
}

const toolsOf = ({ body }) => (body.tools ?? []).map(({ name }) => name).sort();
const step = (prompt, next, settings) => ({
  prompt,
  allowed_transitions: [next ? { tag: "goto", target: next } : { tag: "result", payload: "done" }],
  ...settings,
});

Deno.test("one agent writes and another reviews, each in a conversation of its own", async () => {
  const { result, requests } = await runWithBoth(
    {
      START: step("write", "REVIEW"),
      REVIEW: {
        prompt: "review from {{context_tokens}}.",
        backend: "pi",
        output: { type: "object", required: ["notes"] },
        allowed_transitions: [{ tag: "goto", target: "FIX" }],
      },
      FIX: {
        prompt: "fix {{input.notes}} from {{context_tokens}}.",
        output: { type: "object", required: ["fixed"] },
      },
    },
    ["written", "{}", '{"notes":"a typo"}', "Fixed.", '{"fixed":true}'],
    { model: "haiku" },
  );
  expect(result).toBe('{"fixed":true}');
  const haiku = expect.stringContaining("haiku");
  expect(requests.map(({ model }) => model)).toEqual([haiku, PI_MODEL, PI_MODEL, haiku, haiku]);
  expect(requests.map(({ userTexts }) => userTexts.length)).toEqual([1, 1, 2, 1, 2]);
  expect(requests[2].lastUserText).toContain("output.notes is required");
  expect(requests[3].lastUserText).toContain("fix a typo from 0.");
  expect(requests[1].lastUserText).toContain("review from 0.");
  expect(requests[4].lastUserText).toContain("fix a typo from 1100.");
});

Deno.test("Claude Code has only a state's tools, also in a conversation that had more", async () => {
  const write = (name) => ({ tool: "Write", input: { file_path: name, content: "" } });
  const { result, requests, messages, names } = await runWithBoth({
    START: step("some", "ALL", { tools: ["read", "Grep"] }),
    ALL: step("all", "SOME"),
    SOME: step("some again", "NONE", { tools: ["Read"] }),
    NONE: step("none", undefined, { tools: [] }),
  }, [
    "ok",
    write("allowed"),
    "ok",
    write("refused"),
    { tool: "mcp__shop__buy_stock", input: {} },
    "ok",
    "ok",
  ]);
  expect(result).toBe("done");
  const starts = messages.filter(({ subtype }) => subtype === "init");
  expect(starts.map(({ mcp_servers }) => mcp_servers.length)).toEqual([0, 1, 0, 0]);
  expect(starts.map(({ tools }) => tools))
    .toEqual([["Grep", "Read"], expect.arrayContaining(["Write"]), ["Read"], []]);
  // A resumed conversation may still declare the tools that it had, so the calls are the proof.
  const refused = expect.stringContaining("No such tool");
  expect(requests.at(-1).toolResults.slice(1)).toEqual([refused, refused]);
  expect(names).toContain("allowed");
  expect(names).not.toContain("refused");
});

Deno.test("pi has only a state's tools, and the list gives it no shell that permissions forbid", async () => {
  const write = { tool: "write", input: { path: "made", content: "" } };
  const backend = "pi";
  const { result, requests, names } = await runWithBoth({
    START: step("all", "SOME", { backend }),
    SOME: step("some", "NONE", { backend, tools: ["Read", "Grep", "Bash"] }),
    NONE: step("none", undefined, { backend, tools: [] }),
  }, ["ok", write, "ok", "ok"]);
  expect(result).toBe("done");
  expect(toolsOf(requests[0])).toContain("write");
  expect(requests.slice(1).map(toolsOf)).toEqual([["grep", "read"], ["grep", "read"], []]);
  expect(requests[2].toolResults[0]).toContain("not found");
  expect(names).not.toContain("made");
});

Deno.test("pi's search finds only the MCP tools that a state lists", async () => {
  const list = { tool: "tool_search", input: { query: "buy stock" } };
  const listed = ["tool_search", "mcp__shop__buy_stock"];
  const backend = { name: "pi", options: { tools: listed } };
  const { requests } = await runWithBoth({
    START: step("with", "WITHOUT", { backend, tools: listed }),
    WITHOUT: step("without", undefined, { backend, tools: ["tool_search"] }),
  }, [list, "ok", list, "ok"]);
  expect(toolsOf(requests[1])).toContain("mcp__shop__buy_stock");
  expect(toolsOf(requests[3])).toEqual(["tool_search"]);
});
