// The ACP backend with agents that lack an ability, misbehave, or say little of what they spend.

import { expect } from "expect";
import { Prices } from "../../core/base/prices/prices.ts";
import { INITIALIZE_TIMEOUT_MS } from "../../core/worker/agents/acp/acp.ts";
import { EXIT_GRACE_MS } from "../../core/worker/agents/follow_cli.ts";
import { BACKENDS } from "../../core/worker/agents/registry.ts";
import { isGone, openWorkshop } from "../executors/workshop.ts";
import { codexEnv } from "../support/acp_clis.ts";
import { inRepository } from "../support/ray.ts";
import { until } from "../support/until.ts";
import { startModelFor } from "./agents.ts";

const BOOK = { id: "test", models: new Map([["listed", { input: 2, output: 10 }]]) };
const TOKENS = { inputTokens: 1000, outputTokens: 100 };

const says = (text) => ({ update: { sessionUpdate: "agent_message_chunk", content: { text } } });
const costs = (amount) => ({
  update: { sessionUpdate: "usage_update", used: 1, cost: { amount, currency: "USD" } },
});
const call = (sessionUpdate, status) => ({ update: { sessionUpdate, toolCallId: "c", status } });
const ends = (stopReason, usage) => ({ result: { stopReason, usage } });
const offering = (agentCapabilities) => [{ result: { protocolVersion: 1, agentCapabilities } }];
const using = (currentValue) => [{
  result: {
    sessionId: "s",
    configOptions: [{ id: "m", category: "model", currentValue, options: [{ value: "listed" }] }],
  },
}];
const failure = (pattern, permanent = true) => ({
  kind: "failed",
  message: expect.stringMatching(pattern),
  permanent,
});

const USUAL = {
  "initialize": offering({}),
  "session/new": using("listed"),
  "session/prompt": [says("Done."), ends("end_turn", TOKENS)],
};

async function openAgent(name = "acp", makeEnv = undefined) {
  const shop = await openWorkshop(makeEnv);
  const received = () => shop.has("received") ? Deno.readTextFileSync(shop.path("received")) : "";
  const charges = [];
  return {
    ...shop,
    charges,
    received,
    /** `kind` starts it from an earlier conversation of the same agent. */
    async turn(script = {}, { kind, before, ...overrides } = {}) {
      const program = inRepository("tests/backends/odd_agent.js");
      const command = ["node", program, JSON.stringify({ ...USUAL, ...script })];
      const conversation = {
        ...{ id: "s", backend: name, reportedCostUsd: 0, contextTokens: 0 },
        ...name === "acp" && { command: JSON.stringify(command) },
        ...before,
      };
      const history = kind ? { kind, conversation } : { kind: "fresh" };
      const slot = await shop.supervisor.reserve();
      const notes = [];
      const result = await BACKENDS[name].create(shop.clock, new Prices(BOOK)).runTurn(
        slot,
        {
          ...shop.context,
          prompt: "hi",
          history,
          options: name === "acp" ? { command } : {},
          ...overrides,
        },
        (event) => {
          if (event.kind === "progress") notes.push(event.text);
          if (event.kind === "spending") charges.push(event.costUsd);
        },
      );
      expect(await isGone(slot.group)).toBe(true);
      return { ...result, notes };
    },
  };
}

Deno.test("what an agent does not offer is refused by name, before any prompt", async () => {
  await using agent = await openAgent();
  const cases = [
    [{ kind: "continue" }, /cannot continue a conversation.*session\/resume.*<reset>/],
    [{ kind: "branch" }, /cannot branch a conversation.*session\/fork/],
    [{ history: { kind: "branch_latest" } }, /cannot take over.*--continue-session/],
    [{ effort: "high" }, /offers no choice of effort/],
    [{ model: "other" }, /has no model "other".*such as listed/],
  ];
  const script = { "session/set_config_option": [{ error: { code: -32602, message: "No" } }] };
  for (const [turn, pattern] of cases) {
    expect(await agent.turn(script, turn)).toMatchObject({ ...failure(pattern), costUsd: 0 });
  }
  expect(agent.received()).not.toContain("session/prompt");
});

Deno.test("an agent that only loads continues, and what it replays is not its answer", async () => {
  await using agent = await openAgent();
  const script = {
    "initialize": ["A banner", ...offering({ loadSession: true })],
    "session/load": [says("Old."), { result: null }],
  };
  expect(await agent.turn(script, { kind: "continue" })).toMatchObject({ text: "Done." });
  expect(agent.received()).not.toContain("session/new");

  await agent.turn(script, { kind: "continue", before: { command: '["another"]' } });
  expect(agent.received()).toContain("session/new");
});

Deno.test("the latest conversation may be on any page of the list, in any time zone", async () => {
  await using agent = await openAgent();
  const page = (sessionId, updatedAt, nextCursor) => [
    { result: { sessions: [{ sessionId, cwd: "/", updatedAt }], nextCursor } },
  ];
  await agent.turn({
    "initialize": offering({ sessionCapabilities: { fork: {}, list: {} } }),
    "session/list": page("oldest", "2027-01-01T18:00:00+09:00", "second"),
    "second": page("latest", "2027-01-01T10:00:00Z", "third"),
    "third": page("undated", null),
    "session/fork": using("listed"),
  }, { history: { kind: "branch_latest" } });
  expect(agent.received()).toMatch(/session\/fork.*"sessionId":"latest"/);
});

Deno.test("a broken agent fails with the cause and the fix", async () => {
  await using agent = await openAgent();
  const error = (code, message) => ({ "session/prompt": [{ error: { code, message } }] });
  const cases = [
    [{ initialize: [{ result: { protocolVersion: 2 } }] }, failure(/speaks version 2.*Install/)],
    [{ initialize: ["Usage: odd", "exit"] }, failure(/status 3.*Usage: odd.*speaks ACP/)],
    [{ "session/new": [{ result: {} }] }, failure(/no session's id/)],
    [error(-32000, "No"), failure(/Log in with/)],
    [error(-32603, "Overloaded"), failure(/Overloaded/, false)],
    [error(-32603, "Rate limit. Try again in 2 s"), { resetsAtMs: agent.clock.nowMs() + 2000 }],
    [{ "session/prompt": [says("Do"), ends("max_tokens")] }, failure(/limit of output tokens/)],
    [{ "session/prompt": [{ result: null }] }, failure(/did not finish the turn/)],
  ];
  for (const [script, outcome] of cases) expect(await agent.turn(script)).toMatchObject(outcome);
  expect(await agent.turn({}, { options: { command: ["no-such-agent"] } }))
    .toMatchObject(failure(/did not start.*no-such-agent/));
});

Deno.test("an agent that dies or hangs in mid-request is charged what it spent", async () => {
  await using agent = await openAgent();
  const died = await agent.turn({ "session/prompt": [says("word ".repeat(2000)), "exit"] });
  expect(died).toMatchObject({
    ...failure(/status 3 in mid-request/, false),
    isCostEstimated: true,
  });
  expect(died.costUsd).toBeCloseTo(0.025, 3);

  const hanging = agent.turn({ "session/prompt": [costs(0.5)] }, { idleTimeoutMs: 1000 });
  await until(() => agent.charges.includes(0.5));
  agent.clock.advance(1000);
  await until(() => agent.received().includes("session/cancel"));
  agent.clock.advance(EXIT_GRACE_MS);
  expect(await hanging).toMatchObject({ kind: "timed_out", costUsd: 0.5 });
});

Deno.test("a program that never answers is stopped, though the state has no timeout", async () => {
  await using agent = await openAgent();
  const waiting = agent.turn({ initialize: ["Welcome! Press a key"] });
  await until(agent.received);
  agent.clock.advance(INITIALIZE_TIMEOUT_MS);
  expect(await waiting).toMatchObject(failure(/no answer to ACP's initialize.*speaks ACP/));
});

Deno.test("a turn costs its dollars, else its tokens, else a stated estimate", async () => {
  await using agent = await openAgent();
  const totalling = (usd) => ({
    "initialize": offering({ sessionCapabilities: { resume: {} } }),
    "session/resume": using("listed"),
    "session/prompt": [says("Done."), costs(usd), ends("end_turn", TOKENS)],
  });
  const before = { reportedCostUsd: 2, estimatedCostUsd: 0.25 };
  const inDollars = await agent.turn(totalling(3), { kind: "continue", before });
  expect(inDollars).toMatchObject({ costUsd: 0.75, conversation: { reportedCostUsd: 3 } });
  expect([inDollars.isCostEstimated, inDollars.conversation.estimatedCostUsd])
    .toEqual([undefined, undefined]);

  const inTokens = await agent.turn(totalling(0));
  expect(inTokens).toMatchObject({ costUsd: 0.003, isCostEstimated: true, pricedAs: undefined });
  expect(inTokens.conversation.estimatedCostUsd).toBeUndefined();

  const unpriced = await agent.turn({
    "session/new": using("unheard-of"),
    "session/prompt": [says("Done."), ends("end_turn")],
  });
  expect(unpriced.costUsd).toBeGreaterThan(0);
  expect(unpriced.notes.at(-1)).toMatch(/No price is known for unheard-of.*rates of claude-opus/);
});

/** An agent that ends each prompt at a call that it may not make. */
const asksInVain = (...usages) => ({
  "session/prompt": [{
    id: "p",
    method: "session/request_permission",
    params: { sessionId: "s", toolCall: { toolCallId: "c" }, options: [] },
  }],
  "answers": usages.map((usage) => ends("cancelled", usage)),
});

Deno.test("an agent that is denied again and again is prompted ten more times", async () => {
  await using agent = await openAgent();
  expect(await agent.turn(asksInVain(...Array(12).fill(TOKENS))))
    .toMatchObject({ ...failure(/denied tool call ended more than 10/), costUsd: 0.033 });
  expect(agent.received().match(/session\/prompt/g)).toHaveLength(11);
});

Deno.test("no token is counted twice, however the agent adds them up", async () => {
  await using agent = await openAgent();
  const usageOf = (prompts, inputTokens) => ({
    inputTokens: inputTokens * prompts,
    outputTokens: 100 * prompts,
    cachedReadTokens: 5000 * prompts,
    cachedWriteTokens: 300 * prompts,
    totalTokens: 6400 * prompts,
  });
  const reports = {
    "codex-acp": [usageOf(1, 1000), usageOf(1, 1000)],
    // As Copilot CLI 1.0.102 reports the same two requests.
    "Copilot": [usageOf(1, 6300), usageOf(2, 6300)],
  };
  for (const [name, [first, second]] of Object.entries(reports)) {
    const { usage } = await agent.turn({
      ...asksInVain(),
      initialize: [{ result: { protocolVersion: 1, agentInfo: { name } } }],
      answers: [ends("cancelled", first), [says("Done."), ends("end_turn", second)]],
    });
    expect(usage).toMatchObject(
      { inputTokens: 2000, outputTokens: 200, cacheReadTokens: 10_000, cacheWriteTokens: 600 },
    );
  }
});

Deno.test("a turn that passes its budget is cancelled between two requests", async () => {
  await using agent = await openAgent();
  const result = await agent.turn({
    "session/prompt": [call("tool_call"), costs(2), call("tool_call_update", "completed")],
    "session/cancel": [ends("cancelled")],
  }, { maxCostUsd: 1 });
  expect(result).toMatchObject({ kind: "out_of_budget", costUsd: 2 });
});

Deno.test("a permission shows all of a call, though the request names only a part", async () => {
  await using agent = await openAgent();
  const asked = [];
  const write = { toolCallId: "c", kind: "edit", rawInput: { content: "new" } };
  const toolCall = { toolCallId: "c", rawInput: { path: "/a" } };
  const params = { sessionId: "s", toolCall, options: [] };
  const turning = agent.turn({
    "session/prompt": [
      { update: { sessionUpdate: "tool_call", ...write } },
      { id: "p", method: "session/request_permission", params },
    ],
    "session/cancel": [ends("cancelled"), "exit"],
  }, { askPermission: async (request) => (asked.push(request), agent.stop(), false) });

  expect(await turning).toMatchObject({ kind: "stopped" });
  expect(asked).toMatchObject([{ tool: "edit", input: { path: "/a", content: "new" } }]);
});

Deno.test("a command is the same call however it is described, and no other call is", async () => {
  const inputs = [];
  for (const kind of ["execute", "other"]) {
    await using agent = await openAgent();
    const toolCall = { toolCallId: "c", kind, rawInput: { command: "ls", description: "Look" } };
    const params = { sessionId: "s", toolCall, options: [] };
    await agent.turn({
      "session/prompt": [{ id: "p", method: "session/request_permission", params }],
      "session/cancel": [ends("cancelled"), "exit"],
    }, { askPermission: async ({ input }) => (inputs.push(input), agent.stop(), false) });
  }
  expect(inputs).toEqual([{ command: "ls" }, { command: "ls", description: "Look" }]);
});

Deno.test("a conversation that Codex has lost is not begun again in silence", async () => {
  await using model = startModelFor();
  await using codex = await openAgent("codex", (dir) => codexEnv(model, `${dir}/home`));
  expect(await codex.turn({}, { kind: "continue", before: { id: crypto.randomUUID() } }))
    .toMatchObject(failure(/cannot open conversation.*--fresh/));
  expect(model.requests).toEqual([]);
});

Deno.test("Codex with no login says how to log in, and sends the model nothing", async () => {
  await using model = startModelFor();
  await using codex = await openAgent(
    "codex",
    (dir) => codexEnv(model, `${dir}/home`, { isLoggedIn: false }),
  );
  expect(await codex.turn()).toMatchObject({ ...failure(/codex login/), costUsd: 0 });
  expect(model.requests).toEqual([]);
});
