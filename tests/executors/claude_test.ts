// The backend against the real Claude Code and a mock model.

import { expect } from "expect";
import { createClaudeBackend } from "../../core/worker/agents/claude/claude.ts";
import { claudeEnv } from "../support/claude_cli.ts";
import { costOf, REQUEST_TOKENS, startMockModel } from "../support/mock_model.ts";
import { isAlive, until } from "../support/until.ts";
import { openWorkshop } from "./workshop.ts";

const CONTEXT_TOKENS = REQUEST_TOKENS.input + REQUEST_TOKENS.output;
const shell = (command, more = {}) => ({ tool: "Bash", input: { command, ...more } });

async function openClaude(reply, setup = {}) {
  const model = startMockModel(reply);
  const shop = await openWorkshop((dir) => claudeEnv(model, `${dir}/home`, setup));
  const events = [];
  return {
    model,
    shop,
    eventsOf: (kind) => events.filter((event) => event.kind === kind),
    async turn(prompt, overrides = {}) {
      const turn = { prompt, history: { kind: "fresh" }, skipPermissions: false, options: {} };
      return createClaudeBackend(shop.clock).runTurn(
        await shop.supervisor.reserve(),
        { ...shop.context, ...turn, ...overrides },
        (event) => void events.push(event),
      );
    },
    async [Symbol.asyncDispose]() {
      await shop[Symbol.asyncDispose]();
      await model[Symbol.asyncDispose]();
    },
  };
}

Deno.test("a turn streams its text, runs a tool and reports what it cost", async () => {
  await using claude = await openClaude((request) =>
    request.followsToolCall ? "Done." : { text: "Looking.", ...shell("echo found") }
  );
  const result = await claude.turn("/clear the table", { effort: "low" });

  expect(result).toMatchObject({
    kind: "answered",
    text: "Done.",
    costUsd: costOf(2),
    conversation: { reportedCostUsd: costOf(2), contextTokens: CONTEXT_TOKENS },
    usage: { model: expect.stringContaining("sonnet"), inputTokens: 2000, outputTokens: 200 },
  });
  expect(claude.model.requests[1]).toMatchObject({
    lastUserText: expect.stringContaining("/clear the table"),
    toolResults: [expect.stringContaining("found")],
    effort: "low",
  });
  expect(claude.eventsOf("text").map(({ text }) => text).join("")).toBe("Looking.Done.");
  expect(claude.eventsOf("progress").map(({ text }) => text)).toEqual(["Looking.", "Done."]);
  expect(claude.eventsOf("tool_call")).toMatchObject([{
    id: expect.any(String),
    name: "Bash",
    detail: "echo found",
  }]);
  expect(claude.eventsOf("tool_result")).toMatchObject([{
    id: claude.eventsOf("tool_call")[0].id,
    output: "found",
    isError: false,
  }]);
  expect(claude.eventsOf("spending").at(-1)).toMatchObject({ costUsd: costOf(2) });
  expect(claude.eventsOf("message").map(({ message }) => message.type))
    .not.toContain("stream_event");
});

Deno.test("a continued or branched conversation pays for its own turn only", async () => {
  await using claude = await openClaude(() => "ok");
  const { conversation } = await claude.turn("one");
  const branch = await claude.turn("aside", { history: { kind: "branch", conversation } });
  const next = await claude.turn("two", { history: { kind: "continue", conversation } });
  const latest = await claude.turn("three", {
    history: { kind: "branch_latest", ids: { claude: conversation.id } },
  });

  expect([branch, next, latest].map(({ costUsd }) => costUsd)).toEqual(Array(3).fill(costOf(1)));
  expect(next.conversation.id).toBe(conversation.id);
  expect(new Set([next, branch, latest].map((turn) => turn.conversation.id)).size).toBe(3);
  expect(claude.model.requests.map(({ userTexts }) => userTexts.length)).toEqual([1, 2, 2, 3]);
  expect(claude.model.requests[2].userTexts.join()).not.toContain("aside");
});

Deno.test("what a stopped turn spent is counted at once, and only once", async () => {
  await using claude = await openClaude((request) => {
    if (request.lastUserText.includes("carry on")) return "ok";
    return request.followsToolCall ? { hang: true } : shell("echo hi");
  });
  const stopper = new AbortController();
  const first = claude.turn("begin", { signal: stopper.signal });
  await claude.model.request(1);
  const streamed = await until(() =>
    claude.eventsOf("spending").find(({ usage }) => usage.outputTokens === REQUEST_TOKENS.output)
  );
  expect(streamed).toMatchObject({ costUsd: costOf(1), isCostEstimated: true });
  stopper.abort();
  const stopped = await first;
  expect(stopped).toMatchObject({ kind: "stopped", costUsd: costOf(1) });
  expect(stopped.isCostEstimated).toBeUndefined();

  const branch = { kind: "branch", conversation: stopped.conversation };
  expect((await claude.turn("carry on", { history: branch })).costUsd).toEqual(costOf(1));

  // Had ray died, this is all that it would know, and the CLI's total holds that request too.
  const { conversation } = streamed;
  const second = await claude.turn("carry on", { history: { kind: "continue", conversation } });
  expect(second).toMatchObject({ kind: "answered", costUsd: costOf(1) });
});

Deno.test("a turn that times out in a tool reports its cost, and leaves no tool running", async () => {
  await using claude = await openClaude(
    ({ followsToolCall }) => shell("bash nap.sh", { run_in_background: !followsToolCall }),
    { allow: ["Bash(bash nap.sh)"] },
  );
  const file = claude.shop.path("pids");
  await Deno.writeTextFile(file, "");
  await Deno.writeTextFile(claude.shop.path("nap.sh"), "echo $$ >>pids; exec sleep 600");
  const pids = () => Deno.readTextFileSync(file).split("\n").filter(Boolean).map(Number);
  let result;
  claude.turn("nap", { idleTimeoutMs: 60_000 }).then((ended) => result = ended);
  await until(() => pids().length === 2);
  await until(() => result ?? void claude.shop.clock.advance(60_000));

  expect(result).toMatchObject({ kind: "timed_out", costUsd: costOf(2) });
  await until(() => !pids().some(isAlive));
});

Deno.test("the budget cuts a turn short, but takes no finished answer away", async () => {
  await using claude = await openClaude((request) =>
    request.lastUserText.endsWith("work") ? { text: "First this.", ...shell("echo hi") } : "42"
  );
  const budget = { maxCostUsd: 1e-7 };

  expect(await claude.turn("work", budget))
    .toMatchObject({ kind: "out_of_budget", costUsd: costOf(1) });
  expect(await claude.turn("answer", budget))
    .toMatchObject({ kind: "answered", text: "42", costUsd: costOf(1) });
});

Deno.test("background work is waited for, while the answer holds no tag", async () => {
  await using claude = await openClaude((request) => {
    if (request.lastUserText.includes("task-notification")) return "Built.";
    if (request.followsToolCall) return "Waiting.";
    return shell("bash build.sh", { run_in_background: true });
  }, { allow: ["Bash(bash build.sh)"] });
  await Deno.writeTextFile(claude.shop.path("build.sh"), "until [ -e go ]; do sleep 0.02; done");
  const result = claude.turn("build");
  await until(() => claude.eventsOf("message").some(({ message }) => message.type === "result"));
  claude.shop.clock.advance(3_600_000);
  await Deno.writeTextFile(claude.shop.path("go"), "");

  expect(await result).toMatchObject({
    kind: "answered",
    text: "Waiting.\n\nBuilt.",
    costUsd: costOf(3),
  });
});

Deno.test("a subagent is paid for, but its words are not the turn's", async () => {
  await using claude = await openClaude((request) => {
    if (request.userTexts[0].endsWith("Be the helper")) return "<print>secret</print>";
    if (request.toolResults.length > 0) return "Done.";
    return { tool: "Agent", input: { description: "help", prompt: "Be the helper" } };
  });
  const result = await claude.turn("delegate");

  expect(result).toMatchObject({
    text: expect.stringMatching(/^(Done\.\s*)+$/),
    costUsd: costOf(claude.model.requests.length),
  });
  expect(JSON.stringify(claude.eventsOf("message"))).toContain("secret");
  expect(claude.eventsOf("text").map(({ text }) => text).join("")).not.toContain("secret");
});

Deno.test("a usage limit says when it resets", async () => {
  const resetsAtMs = (Math.floor(Date.now() / 1000) + 3600) * 1000;
  const reply = () => ({ usageLimitResetsAtMs: resetsAtMs });
  await using claude = await openClaude(reply, { login: "subscription" });

  expect(await claude.turn("hi")).toMatchObject({ kind: "usage_limit", resetsAtMs, costUsd: 0 });
  expect(claude.eventsOf("text")).toEqual([]);
});

function failure(permanent, words) {
  return { kind: "failed", permanent, message: expect.stringContaining(words), costUsd: 0 };
}

Deno.test("a failure names its cause, and whether trying again can help", async () => {
  let reply = "ok";
  await using claude = await openClaude(() => reply);
  const { conversation } = await claude.turn("hi");
  const history = { kind: "continue", conversation };

  reply = { status: 500, message: "Out of order" };
  expect(await claude.turn("hi", { history }))
    .toMatchObject({ ...failure(false, "Out of order"), conversation });
  reply = { status: 400, message: "Your credit balance is too low to access the Anthropic API." };
  expect(await claude.turn("hi")).toMatchObject(failure(true, "Add credit"));
  reply = { status: 404, message: "No such model" };
  expect(await claude.turn("hi", { model: "--version", effort: "--help" }))
    .toMatchObject(failure(true, "(--version)"));

  const loggedOut = { env: { ANTHROPIC_API_KEY: undefined } };
  expect(await claude.turn("hi", loggedOut)).toMatchObject(failure(true, "Log in"));
  const lost = { ...history, conversation: { ...conversation, id: crypto.randomUUID() } };
  expect(await claude.turn("hi", { history: lost }))
    .toMatchObject({ ...failure(true, "No conversation found"), conversation: undefined });
});

Deno.test("permissions are skipped on request, or root is told what to do instead", async () => {
  await using claude = await openClaude(() => "ok");

  expect(await claude.turn("hi", { skipPermissions: true })).toMatchObject(
    Deno.uid() === 0 ? failure(true, "--dangerously-skip-permissions=false") : { text: "ok" },
  );
});
