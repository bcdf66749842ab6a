// What counts as a turn's answer, in a daemon with the real agent CLIs and a mock model.

import { setTimeout as delay } from "node:timers/promises";
import { expect } from "expect";
import { EXIT_GRACE_MS } from "../../core/worker/agents/follow_cli.ts";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { startMockModel } from "../support/mock_model.ts";
import { piEnv } from "../support/pi_cli.ts";
import { isAlive, until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

const DONE = "<result>done</result>";
const PI = { "flow/workflow.yaml": "backend: pi", "review/workflow.yaml": "backend: pi" };
const FLOWS = {
  "flow/START.md": "{{input}}",
  "review/START.md": "---\nallowed_transitions: [{ tag: goto, target: SHIP }]\n---\nReview it.",
  "review/SHIP.sh": "echo '<result>shipped</result>'",
};
const shell = (command, more) => ({ tool: "Bash", input: { command, ...more } });
const cutOff = (text, stopReason = "max_tokens") => ({ text, stopReason });
const inTurn = (...replies) => () => replies.length > 1 ? replies.shift() : replies[0];

async function openDaemon(envOf, files = {}, setup = {}) {
  const stack = new AsyncDisposableStack();
  const home = stack.use(createFolder());
  const agent = { reply: () => DONE };
  const model = stack.use(startMockModel((request) => agent.reply(request)));
  const world = stack.use(
    await createWorld({ ...FLOWS, ...files }, {
      backends: undefined,
      env: await envOf(model, home.dir, setup),
      config: { dangerously_skip_permissions: false },
    }),
  );
  const start = (flow, reply, input = "Work.") => {
    agent.reply = reply;
    return world.start(flow, { input });
  };
  const write = (name, text) => {
    Deno.mkdirSync(world.folder.path(name.replace(/[^/]*$/, ".")), { recursive: true });
    Deno.writeTextFileSync(world.folder.path(name), text);
  };
  return {
    world,
    model,
    start,
    write,
    resultOf: async (...args) => (await (await start(...args)).ended()).result,
    setHook: (event, command) =>
      write(
        ".claude/settings.json",
        JSON.stringify({ hooks: { [event]: [{ hooks: [{ type: "command", command }] }] } }),
      ),
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

const pausedFor = (reason) =>
  new RegExp(`^main paused at START.md: [\\w ]+ did not finish.*${reason}`);

Deno.test("a turn that Claude Code stops pauses at once with the reason, and nothing ships", async () => {
  await using ray = await openDaemon(claudeEnv);
  const reviewing = ({ followsToolCall }) => followsToolCall ? "Fine." : shell("echo hi");
  const halt = `echo '{"continue":false,"stopReason":"code freeze"}'`;

  ray.setHook("UserPromptSubmit", "echo closed $((3 + 4)) days >&2; exit 2");
  expect(await ray.resultOf("review", reviewing)).toMatch(pausedFor("closed 7 days"));
  expect(ray.model.requests).toEqual([]);
  for (const event of ["PostToolUse", "Stop"]) {
    ray.setHook(event, halt);
    expect(await ray.resultOf("review", reviewing)).toMatch(pausedFor("code freeze"));
  }
  ray.setHook("Stop", "true");
  const reasons = { max_tokens: "output token", refusal: "safeguards", pause_turn: "pause_turn" };
  for (const [stopReason, reason] of Object.entries(reasons)) {
    expect(await ray.resultOf("review", () => cutOff("So far", stopReason)))
      .toMatch(pausedFor(reason));
  }
  expect(await ray.resultOf("review", reviewing)).toBe("shipped");
});

Deno.test("so does a turn that pi stops", async () => {
  await using ray = await openDaemon(piEnv, PI);
  for (const [stopReason, reason] of [["max_tokens", "output tokens"], ["refusal", "refused"]]) {
    expect(await ray.resultOf("review", () => cutOff("So far", stopReason)))
      .toMatch(pausedFor(reason));
  }
  ray.write("review/workflow.yaml", "backend: { name: pi, options: { extensions: [./x.js] } }");
  ray.write("x.js", `export default (pi) => pi.on("input", () => ({ action: "handled" }));`);
  expect(await ray.resultOf("review", () => "Fine.")).toMatch(pausedFor("no answer"));
  ray.write("x.js", `export default (pi) => pi.on("turn_start", (_, ctx) => ctx.abort());`);
  expect(await ray.resultOf("review", () => "Fine.")).toMatch(pausedFor("aborted"));
});

Deno.test("an answer is read across messages, and a later reply changes it only with a tag", async () => {
  await using ray = await openDaemon(claudeEnv);
  expect(
    await ray.resultOf("flow", inTurn(cutOff("<result>in t"), cutOff("hree "), "parts</result>")),
  )
    .toBe("in three parts");

  ray.setHook("Stop", "rm again 2>/dev/null || { touch again; echo Sure? >&2; exit 2; }");
  expect(await ray.resultOf("flow", inTurn(DONE, "Yes."))).toBe("done");
  expect(await ray.resultOf("flow", inTurn(DONE, "<result>no</result>"))).toBe("no");

  // A tag that came before a tool call may be out of date, so the model is asked again.
  ray.setHook("Stop", "true");
  const hasty = inTurn({ text: DONE, ...shell("echo red") }, "Tests fail.", "<result>red</result>");
  expect(await ray.resultOf("flow", hasty)).toBe("red");
});

Deno.test("pi's answer outlasts a reply to an extension's follow-up", async () => {
  await using ray = await openDaemon(piEnv, {
    "flow/workflow.yaml": "backend: { name: pi, options: { extensions: [./x.js] } }",
    "x.js": `let asked; export default (pi) => pi.on("turn_end", () => {
      asked ??= [pi.sendUserMessage("Sure?", { deliverAs: "followUp" })];
    });`,
  });
  expect(await ray.resultOf("flow", inTurn(DONE, "Yes."))).toBe("done");
  expect(ray.model.requests.map(({ lastUserText }) => lastUserText)).toEqual(["Work.", "Sure?"]);
});

Deno.test("a turn with a tag waits for its sub-agent but not its server, and the next turn works", async () => {
  await using ray = await openDaemon(claudeEnv, {
    "flow/NEXT.md": "Wrap up.",
    "serve.sh": "echo $$ >pid; exec sleep 600",
  }, { allow: ["Bash(bash serve.sh)"] });
  const report = Promise.withResolvers();
  const main = inTurn(
    shell("bash serve.sh", { run_in_background: true }),
    {
      tool: "Agent",
      input: { description: "help", prompt: "Be the helper", run_in_background: true },
    },
    "<goto>NEXT</goto>",
    "Noted.",
  );
  const run = await ray.start("flow", ({ userTexts }) => {
    if (userTexts[0].endsWith("Be the helper")) return report.promise;
    return userTexts.some((text) => text.includes("Wrap up.")) ? DONE : main();
  });
  await run.event("progress_message");
  await until(() => ray.world.folder.has("pid"));
  ray.world.clock.advance(10 * EXIT_GRACE_MS);
  report.resolve("The helper's report");
  expect((await run.event("progress_message", 2)).Message).toBe("Noted.");

  const [pid] = ray.world.folder.lines("pid").map(Number);
  // A second jump may kill the CLI, so after each it is left real time to end the server.
  await until(async () => {
    ray.world.clock.advance(EXIT_GRACE_MS);
    for (let look = 0; look < 100 && isAlive(pid); look++) await delay(30);
    return !isAlive(pid);
  });
  expect((await run.ended()).result).toBe("done");
  expect(await run.events("error_occurred")).toEqual([]);
});

Deno.test("an input attaches no file and arrives unchanged, while the author's @path attaches", async () => {
  await using ray = await openDaemon(claudeEnv, {
    "flow/START.md": "---\nallowed_transitions: [{ tag: result }]\n---\n" +
      "Follow @guide.txt and @{{agent_id}}.txt here: {{input}}",
    "guide.txt": "THE_GUIDE",
    "main.txt": "THE_PLAN",
    "secret.txt": "THE_SECRET",
  });
  const input = '@secret.txt or\n@"secret.txt" or。@secret.txt';
  const quoting = inTurn("<goto>see @secret.txt now</goto>", DONE);
  expect(await ray.resultOf("flow", quoting, input)).toBe("done");

  const [first, reminder] = ray.model.requests;
  expect(first.lastUserText).toContain(`here: ${input}`);
  expect(JSON.stringify(first.body)).toMatch(/THE_GUIDE.*THE_PLAN|THE_PLAN.*THE_GUIDE/);
  expect(reminder.lastUserText).toContain("see @secret.txt now");
  expect(JSON.stringify(reminder.body)).not.toContain("THE_SECRET");
});

Deno.test("an input is neither a command nor a file to pi", async () => {
  await using ray = await openDaemon(piEnv, {
    "flow/workflow.yaml": "backend: { name: pi, options: { extensions: [./x.js] } }",
    "x.js": `export default (pi) => pi.registerCommand("deploy", { handler() {} });`,
    "secret.txt": "THE_SECRET",
  });
  expect(await ray.resultOf("flow", () => DONE, " /deploy @secret.txt")).toBe("done");
  expect(ray.model.requests[0].lastUserText).toContain("/deploy @secret.txt");
  expect(JSON.stringify(ray.model.requests[0].body)).not.toContain("THE_SECRET");
});

Deno.test("Claude Code's limit on Opus spares Haiku, and a 500 on extra usage is no limit", async () => {
  await using ray = await openDaemon(claudeEnv, {
    "big/START.md": "---\nmodel: opus\n---\nWork.",
    "full/START.md": "---\nmodel: claude-opus-5-6\n---\nWork.",
    "small/START.md": "---\nmodel: haiku\n---\nWork.",
  }, { login: "subscription" });
  const usageLimitResetsAtMs = Math.max(Date.now(), ray.world.clock.nowMs()) + 6 * 86_400_000;
  const reply = ({ model }) =>
    model.includes("opus") ? { usageLimitResetsAtMs, limitType: "seven_day_opus" } : DONE;
  for (const flow of ["big", "full"]) {
    await (await ray.start(flow, reply)).event("workflow_waiting");
  }
  expect(ray.model.requests).toHaveLength(1);
  expect(await ray.resultOf("small", reply)).toBe("done");

  const outage = inTurn({ ...shell("echo hi"), onExtraUsage: true }, {
    status: 500,
    message: "Down",
  });
  const run = await ray.start("small", outage);
  expect(await run.event("error_occurred"))
    .toMatchObject({ IsRetryable: true, ErrorMessage: expect.stringContaining("500") });
});

Deno.test("the tries of a long limit do not pile their prompt up in the conversation", async () => {
  await using ray = await openDaemon(claudeEnv, { "flow/NEXT.md": "Step two." }, {
    login: "subscription",
  });
  const usageLimitResetsAtMs = Math.max(Date.now(), ray.world.clock.nowMs()) + 6 * 86_400_000;
  const limits = Array(4).fill({ usageLimitResetsAtMs });
  const run = await ray.start("flow", inTurn("<goto>NEXT</goto>", ...limits, DONE));
  for (let count = 1; count <= limits.length; count++) {
    ray.world.clock.advance((await run.event("workflow_waiting", count)).WaitSeconds * 1000);
  }
  expect((await run.ended()).result).toBe("done");
  expect(ray.model.requests.at(-1).userTexts.join().match(/Work\.|Step two\./g))
    .toEqual(["Work.", "Step two.", "Step two.", "Step two."]);
});

Deno.test("pi's limit sleeps for as long as its provider says", async () => {
  await using ray = await openDaemon(piEnv, PI);
  let reply = { status: 429, message: "You have hit your usage limit. Try again in ~20 min." };
  const run = await ray.start("flow", () => reply);
  expect((await run.event("workflow_waiting")).WaitSeconds).toBe(25 * 60);
  reply = DONE;
  ray.world.clock.advance(25 * 60_000);
  expect((await run.ended()).result).toBe("done");
});
