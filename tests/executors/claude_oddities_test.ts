// The backend against a script named `claude`, for what the real one does not do on demand.

import { expect } from "expect";
import { JsonLines } from "../../core/worker/agents/json_lines.ts";
import { EXIT_GRACE_MS } from "../../core/worker/agents/follow_cli.ts";
import { createClaudeBackend } from "../../core/worker/agents/claude/claude.ts";
import { until } from "../support/until.ts";
import { openWorkshop, PATH } from "./workshop.ts";

const INIT = { type: "system", subtype: "init", session_id: "s1" };
const BUSY = { type: "system", subtype: "background_tasks_changed", tasks: [{}] };
const result = (text) => ({ type: "result", result: text, total_cost_usd: 0.5 });
const HANG = "exec sleep 600";

/** Starts a turn whose CLI prints `lines` and then runs `ending`. */
async function startTurn(shop, lines, ending = "", overrides = {}) {
  const texts = lines.map((line) => typeof line === "string" ? line : JSON.stringify(line) + "\n");
  await Deno.writeTextFile(shop.path("lines"), texts.join(""));
  // Written by another process: a file that this one has open for writing cannot be executed.
  const stdin = `#!/bin/sh\ncat lines\n${ending}\n`;
  await shop.run(["sh", "-c", "cat >claude; chmod +x claude"], { stdin });
  const events = [];
  const ended = createClaudeBackend(shop.clock).runTurn(await shop.supervisor.reserve(), {
    ...shop.context,
    env: { PATH: `${shop.dir}:${PATH}` },
    prompt: "hi",
    history: { kind: "fresh" },
    skipPermissions: true,
    options: {},
    ...overrides,
  }, (event) => void events.push(event));
  const heard = () => until(() => events.filter(({ message }) => message).length === lines.length);
  return { events, ended, heard };
}

Deno.test("a CLI that hangs after its result is ended, and the answer stands", async () => {
  await using shop = await openWorkshop();
  const turn = await startTurn(shop, [INIT, result("42")], HANG);
  await until(shop.clock.hasAlarms);
  shop.clock.advance(EXIT_GRACE_MS);

  expect(await turn.ended).toMatchObject({ kind: "answered", text: "42", costUsd: 0.5 });
});

Deno.test("a stop after the result keeps the answer, unless work was still going on", async () => {
  const cases = [
    { lines: [INIT, result("42")], kind: "answered" },
    { lines: [INIT, BUSY, result("Waiting")], kind: "stopped" },
    { lines: [INIT, result("Waiting"), INIT], kind: "stopped" },
  ];
  for (const { lines, kind } of cases) {
    await using shop = await openWorkshop();
    const turn = await startTurn(shop, lines, HANG);
    await turn.heard();
    shop.stop();

    expect(await turn.ended).toMatchObject({ kind, costUsd: 0.5, conversation: { id: "s1" } });
  }
});

Deno.test("a stale notice's empty result neither ends the turn nor is its answer", async () => {
  await using shop = await openWorkshop();
  const notice = { ...result(""), num_turns: 0 };
  const later = `until [ -e go ]; do sleep 0.02; done; echo '${JSON.stringify(result("42"))}'`;
  const turn = await startTurn(shop, [INIT, notice], later);
  await turn.heard();
  shop.clock.advance(10 * EXIT_GRACE_MS);
  await Deno.writeTextFile(shop.path("go"), "");

  expect(await turn.ended).toMatchObject({ kind: "answered", text: "42" });
  expect(await (await startTurn(shop, [INIT, notice])).ended)
    .toMatchObject({ kind: "failed", permanent: true });
});

Deno.test("a turn that ends unfinished fails for good, whatever a later reply says", async () => {
  await using shop = await openWorkshop();
  const ending = (terminal_reason, more) => ({ ...result(""), terminal_reason, ...more });
  const cases = {
    "aborted_tools": [ending("aborted_tools", { is_error: true })],
    "number of turns": [
      ending("max_turns", { is_error: true, errors: ["Reached maximum number of turns"] }),
    ],
    "tool_deferred": [ending("tool_deferred")],
    "hook_stopped": [BUSY, ending("hook_stopped"), INIT, result("Noted")],
  };
  for (const [reason, lines] of Object.entries(cases)) {
    expect(await (await startTurn(shop, [INIT, ...lines])).ended)
      .toMatchObject({ kind: "failed", permanent: true, message: expect.stringContaining(reason) });
  }
});

Deno.test("an answer with a tag stands if the reply to a shell's notice fails", async () => {
  await using shop = await openWorkshop();
  const serving = { ...BUSY, tasks: [{ task_type: "local_bash" }] };
  const lines = [INIT, serving, result("42"), INIT, { ...result("API Error"), is_error: true }];
  const turn = await startTurn(shop, lines, "", { holdsTag: (reply) => reply === "42" });

  expect(await turn.ended).toMatchObject({ kind: "answered", text: "42" });
});

Deno.test("silence times a turn out, unless only background work is left", async () => {
  const cases = [
    { lines: [INIT], kind: "timed_out" },
    { lines: [INIT, BUSY, result("The server is up")], kind: "answered" },
  ];
  for (const { lines, kind } of cases) {
    await using shop = await openWorkshop();
    const turn = await startTurn(shop, lines, HANG, { idleTimeoutMs: 60_000 });
    await turn.heard();
    shop.clock.advance(60_000);

    expect(await turn.ended).toMatchObject({ kind });
  }
});

Deno.test("noise is ignored, and whole messages stand in for partial ones", async () => {
  await using shop = await openWorkshop();
  const long = "x".repeat(3_000_000);
  const say = (text) => ({ type: "assistant", message: { content: [{ type: "text", text }] } });
  const noise = ["Warning: old\n", "[1]\n", { type: "new" }, { type: "assistant", message: 5 }];
  const turn = await startTurn(shop, [...noise, say("a"), say("b"), JSON.stringify(result(long))]);

  expect((await turn.ended).text === long).toBe(true);
  expect(turn.events.filter(({ kind }) => kind === "text").map(({ text }) => text))
    .toEqual(["a", "b"]);
});

Deno.test("a crash is reported with its stderr, and may be tried again", async () => {
  await using shop = await openWorkshop();
  const turn = await startTurn(shop, [INIT], "echo Segfault >&2; exit 9");

  expect(await turn.ended).toMatchObject({
    kind: "failed",
    permanent: false,
    message: expect.stringMatching(/status 9.*Segfault/),
  });
});

Deno.test("a crash is explained by the end of stderr, or else by stdout's plain text", async () => {
  await using shop = await openWorkshop();
  const noisy = await startTurn(shop, [INIT], "seq 9000 >&2; echo Segfault >&2; exit 9");
  expect((await noisy.ended).message).toMatch(/\n9000\nSegfault$/);

  const onStdout = await startTurn(shop, [INIT, "Bad config\n"], "exit 9");
  expect((await onStdout.ended).message).toMatch(/no result: Bad config$/);
});

Deno.test("an outer Claude Code's variables are dropped", async () => {
  const outer = { CLAUDECODE: "1", CLAUDE_CODE_SESSION_ID: "s0", CLAUDE_CODE_EFFORT_LEVEL: "max" };
  await using shop = await openWorkshop(() => outer);
  await (await startTurn(shop, [], "env >seen", { effort: "low" })).ended;

  expect(await Deno.readTextFile(shop.path("seen"))).not.toMatch(/^CLAUDE/m);
});

Deno.test("a missing CLI is a permanent failure", async () => {
  await using shop = await openWorkshop();
  const turn = await startTurn(shop, [], "", { env: { PATH: shop.path("empty") } });
  expect(await turn.ended).toMatchObject({
    kind: "failed",
    permanent: true,
    message: expect.stringContaining("PATH"),
  });
});

Deno.test("an overlong line is skipped, and the next one is read", () => {
  const lines = new JsonLines(10);

  expect(['{"a":"12345', '67890"}\n{"b"', ":1}\n"].flatMap((text) => lines.add(text)))
    .toEqual([{ b: 1 }]);
  expect(lines.overlongCount).toBe(1);
});
