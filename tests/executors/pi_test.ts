// The backend against the real pi and a mock model.

import { expect } from "expect";
import { piCommand } from "../../core/worker/agents/pi/command.ts";
import { createPiBackend } from "../../core/worker/agents/pi/pi.ts";
import { latestConversationIds } from "../../core/worker/conversations/turns.ts";
import { costOf, REQUEST_COST_USD, startMockModel } from "../support/mock_model.ts";
import { PI_MODEL, piEnv } from "../support/pi_cli.ts";
import { until } from "../support/until.ts";
import { openWorkshop } from "./workshop.ts";

const shell = (command) => ({ tool: "bash", input: { command } });
const continuing = ({ conversation }) => ({ history: { kind: "continue", conversation } });
const PLAIN_TURN = { prompt: "hi", history: { kind: "fresh" }, skipPermissions: true, options: {} };

/** A stopped pi may or may not have sent its next request, so that one is never answered. */
const interruptedAfter = (toolCall) => ({ lastUserText, followsToolCall }) =>
  lastUserText === "go on" ? "Done." : followsToolCall ? { hang: true } : toolCall;

/** The model gives `replies` in turn, or what one function says. */
async function openPi(...replies) {
  const model = startMockModel(
    typeof replies[0] === "function" ? replies[0] : () => replies.shift(),
  );
  const shop = await openWorkshop((dir) => piEnv(model, `${dir}/home`));
  const events = [];
  return {
    model,
    shop,
    eventsOf: (kind) => events.filter((event) => event.kind === kind),
    turn: async (prompt, overrides = {}) =>
      createPiBackend(shop.clock).runTurn(
        await shop.supervisor.reserve(),
        { ...shop.context, ...PLAIN_TURN, prompt, ...overrides },
        (event) => void events.push(event),
      ),
    async [Symbol.asyncDispose]() {
      await shop[Symbol.asyncDispose]();
      await model[Symbol.asyncDispose]();
    },
  };
}

Deno.test("a turn streams its text, runs a tool, outlasts an overload and adds up its cost", async () => {
  await using pi = await openPi(
    { text: "Looking.", ...shell("echo jammed; exit 3") },
    { status: 529, message: "Overloaded" },
    "Done.",
  );
  const prompt = `-@ ${"long ".repeat(40_000)}end`;
  const result = await pi.turn(prompt);

  expect(result).toMatchObject({
    kind: "answered",
    text: "Done.",
    costUsd: costOf(2),
    conversation: { contextTokens: 0 },
    usage: { model: PI_MODEL, inputTokens: 2000, outputTokens: 200 },
  });
  expect(pi.model.requests[0].lastUserText).toBe(prompt);
  expect(pi.eventsOf("text").map(({ text }) => text)).toEqual(["Look", "ing.", "Do", "ne."]);
  expect(pi.eventsOf("tool_call")).toMatchObject([{
    id: expect.any(String),
    name: "bash",
    detail: "echo jammed; exit 3",
  }]);
  expect(pi.eventsOf("tool_result")).toMatchObject([{
    id: pi.eventsOf("tool_call")[0].id,
    output: expect.stringContaining("jammed"),
    isError: true,
  }]);
  expect(pi.eventsOf("progress").map(({ text }) => text)).toEqual([
    "Looking.",
    expect.stringContaining("bash failed: jammed"),
    expect.stringContaining("Retry 1"),
    "Done.",
  ]);
});

Deno.test("a conversation goes on from another folder, and its tools work there", async () => {
  await using pi = await openPi("One.", shell("touch here"), "Two.");
  await Deno.mkdir(pi.shop.path("moved"));
  const first = await pi.turn("first");
  const second = await pi.turn("second", { ...continuing(first), cwd: pi.shop.path("moved") });

  expect(second).toMatchObject({ kind: "answered", text: "Two.", costUsd: costOf(2) });
  expect(pi.model.requests[1].userTexts).toEqual(["first", "second"]);
  expect(pi.shop.has("moved/here")).toBe(true);
});

Deno.test("the folder's latest conversation is branched, if there is one", async () => {
  await using pi = await openPi("One.", "Two.");
  const site = { ...pi.shop.context, options: {}, reserve: pi.shop.supervisor.reserve };
  const latest = async () => ({
    history: { kind: "branch_latest", ids: await latestConversationIds(() => site) },
  });
  const first = await pi.turn("first", await latest());
  const second = await pi.turn("second", await latest());

  expect(pi.model.requests.map(({ userTexts }) => userTexts))
    .toEqual([["first"], ["first", "second"]]);
  expect(second.conversation.id).not.toBe(first.conversation.id);
});

Deno.test("what cannot heal says so, though pi may exit 0", async () => {
  await using pi = await openPi({ status: 401, message: "Bad key" });
  const lost = continuing({ conversation: { id: "lost", backend: "pi", cwd: pi.shop.dir } });
  const failure = (words) => ({
    kind: "failed",
    permanent: true,
    message: expect.stringMatching(words),
  });

  expect(await pi.turn("hello")).toMatchObject(failure(/401.*Bad key.*Log in/));
  expect(await pi.turn("hello", { model: "abacus" })).toMatchObject(failure(/abacus.*Correct/s));
  expect(await pi.turn("hello", lost)).toMatchObject(failure(/No session found/));
});

Deno.test("a provider without a model is kept to, and Claude's conversation is left behind", async () => {
  await using pi = await openPi("Hello.");
  const result = await pi.turn("hello", {
    options: { provider: "second" },
    history: { kind: "branch", conversation: { id: "of-claude" } },
    skipPermissions: false,
  });

  expect(result.kind).toBe("answered");
  const [{ model, body }] = pi.model.requests;
  expect(model).toBe("second-model");
  expect(body.tools.map(({ name }) => name).sort())
    .toEqual(["edit", "find", "grep", "ls", "read", "write"]);
});

Deno.test("a model that pi has no price for is charged by its tokens, and meets the budget", async () => {
  await using pi = await openPi(interruptedAfter(shell("true")));
  const file = `${pi.shop.dir}/home/.pi/agent/models.json`;
  Deno.writeTextFileSync(file, Deno.readTextFileSync(file).replace(/,"cost":\{.*?\}/g, ""));

  expect(await pi.turn("work", { maxCostUsd: 1e-6 }))
    .toMatchObject({ kind: "out_of_budget", pricedAs: expect.stringContaining("opus") });
});

Deno.test("a turn past its budget ends once its tool has, and can go on", async () => {
  await using pi = await openPi(interruptedAfter(shell("echo kept")));
  const cut = await pi.turn("work", { maxCostUsd: REQUEST_COST_USD / 2 });

  expect(cut).toMatchObject({ kind: "out_of_budget", costUsd: costOf(1) });
  expect(await pi.turn("go on", { ...continuing(cut), maxCostUsd: REQUEST_COST_USD / 2 }))
    .toMatchObject({ kind: "answered", costUsd: costOf(1) });
  expect(pi.model.requests.at(-1).toolResults).toEqual([expect.stringContaining("kept")]);
});

Deno.test("a turn's cost is told as it goes, and is not charged again by the next", async () => {
  await using pi = await openPi(interruptedAfter(shell("touch started; sleep 600")));
  const running = pi.turn("work");
  await until(() => pi.shop.has("started") && pi.eventsOf("spending").at(-1)?.conversation);
  const saved = pi.eventsOf("spending").at(-1);
  expect(saved.costUsd).toEqual(costOf(1));
  pi.shop.stop();
  expect(await running).toMatchObject({ kind: "stopped", costUsd: costOf(1) });

  const afterCrash = { ...continuing(saved), signal: new AbortController().signal };
  const next = await pi.turn("go on", afterCrash);
  expect(next).toMatchObject({ kind: "answered", costUsd: costOf(1) });
});

Deno.test("the manifest's options become flags, and the state's effort wins", () => {
  const options = {
    provider: "mock",
    thinking: "off",
    no_builtin_tools: true,
    tools: ["read"],
    extensions: ["a", "b"],
    skills: ["c"],
    no_extensions: true,
    no_skills: true,
    session_dir: "talks",
  };

  expect(piCommand({ ...PLAIN_TURN, options, model: "m", effort: "high" }).argv.join(" ")).toBe(
    "pi --mode rpc --provider mock --model m --thinking high --no-builtin-tools --no-extensions " +
      "--no-skills --extension a --extension b --skill c --session-dir talks",
  );
});
