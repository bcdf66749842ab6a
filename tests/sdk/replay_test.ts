// Replay and runLocal, which need no daemon.

import { expect } from "expect";
import "../../examples/classify-documents/classify_documents_test.ts";
import { Replay } from "../../sdk/code/replay.ts";
import {
  CancelledError,
  RetryableError,
  runLocal,
  StepFailedError,
  workflow,
} from "../../sdk/mod.ts";

const cycle = {};
cycle.self = cycle;

function randomBelow(seed) {
  return (bound) => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0, (seed >>> 8) % bound);
}

/** A function of `ctx` and a log. Its few names repeat, and its branches share the log. */
function randomProgram(below, depth) {
  const name = "abc"[below(3)];
  if (depth === 0) {
    const ticks = below(4);
    const call = [
      (ctx) => ctx.step(name, () => {}),
      (ctx) => ctx.waitFor(name, { event: "e", key: "k" }),
    ][below(2)];
    return async (ctx, log) => {
      const value = await call(ctx);
      for (let tick = 0; tick < ticks; tick++) await null;
      log.push(value);
      return value;
    };
  }
  const [one, two] = [1, 2].map(() => randomProgram(below, depth - 1 - below(2) * (depth > 1)));
  const both = (ctx, log) => [one(ctx, log), two(ctx, log)];
  return [
    async (ctx, log) => await one(ctx, log) + await two(ctx, log),
    async (ctx, log) => await one(ctx, log) % 2 ? await two(ctx, log) : log.length,
    (ctx, log) => Promise.race(both(ctx, log)),
    (ctx, log) => Promise.any(both(ctx, log)),
    async (ctx, log) => (await Promise.all(both(ctx, log)))[1],
    (ctx, log) => one(ctx, log).catch((error) => (log.push(error.name), two(ctx, log))),
    async (ctx, log) =>
      (await ctx.map(name, [one, two, one], (ctx, part) => part(ctx, log), { concurrency: 2 }))[2],
  ][below(7)];
}

/** Gives the open calls their outcomes in a random order, some at once, with a rare cancel. */
async function runAtRandom(replay, below) {
  const history = [];
  const add = (key, value) => history.push({ key, revision: history.length + 1, value });
  for (let open = [], hasCancel = false;;) {
    replay.add(history);
    await replay.settle();
    if (replay.isOver) return history;
    open.push(...replay.takeDue());
    if (!hasCancel && below(25) === 0) {
      [open, hasCancel] = [[], true];
      add("(cancel)", { kind: "cancel", status: "succeeded", output: "cancelled" });
    }
    for (let count = 1 + below(3); count > 0 && open.length > 0; count--) {
      const [{ key, kind }] = open.splice(below(open.length), 1);
      const failure = { status: "failed", error: { class: "fatal", message: "boom" } };
      add(key, { kind, ...below(8) ? { status: "succeeded", output: below(1000) } : failure });
    }
  }
}

Deno.test("random programs give the same result from every prefix of their history", async () => {
  const seen = { prefixes: 0, cancels: 0 };
  for (let seed = 1; seed <= 120; seed++) {
    const below = randomBelow(seed * 7919);
    const program = randomProgram(below, 4);
    const begin = () =>
      new Replay({
        async code(ctx) {
          const log = [];
          return [await program(ctx, log).catch((error) => error.message), [...log]];
        },
      }, "run");
    const first = begin();
    const history = await runAtRandom(first, below);
    if (first.cancel) seen.cancels++;

    for (let length = 0; length <= history.length; length++, seen.prefixes++) {
      const replay = begin();
      const known = history.slice(0, length);
      replay.add(known);
      await replay.settle();
      const repeated = replay.takeDue().filter(({ key }) => known.some((one) => one.key === key));
      for (const entry of history.slice(length)) replay.add([entry]), await replay.settle();
      expect([seed, length, repeated, replay.isOver, replay.ending])
        .toEqual([seed, length, [], true, first.ending]);
    }
  }
  expect(seen.prefixes).toBeGreaterThan(500);
  expect(seen.cancels).toBeGreaterThan(5);
});

Deno.test("a cancel stops a map whose items catch everything", async () => {
  const replay = new Replay({
    code: (ctx) =>
      ctx.map("all", [1, 2, 3], (ctx) => ctx.step("a", () => {}).catch(() => {}), {
        concurrency: 1,
      }),
  });
  replay.add([{ key: "(cancel)", revision: 1, value: { kind: "cancel", output: "timed_out" } }]);
  await replay.settle();
  expect(replay.ending.thrown).toEqual(new CancelledError("timed_out"));
  expect(replay.takeDue()).toEqual([]);
});

Deno.test("runLocal skips time, takes stand-ins by key or by name, and lists what ran", async () => {
  const flow = workflow({ id: "flow" }, async (ctx, docs) => {
    const labels = await ctx.map("docs", docs, async (ctx, doc) => {
      const label = await ctx.step("classify", () => doc.length > 1 ? null : "short");
      return label ?? (await ctx.ask("label", { question: doc, choices: ["x", "y"] })).choice;
    });
    const flaky = await ctx.step("flaky", ({ attempt }) => {
      if (attempt < 2) throw new RetryableError("not yet");
      return new Date(0);
    }, { retry: { maxAttempts: 3, initialMs: 60_000 } });
    const winner = await Promise.race([
      ctx.sleep("year", { ms: 3e10 }).then(() => "slept"),
      ctx.waitFor("never", { event: "e", key: "k", timeoutMs: 1e9 }).catch(({ name }) => name),
    ]);
    const paid = await ctx.waitFor("paid", { event: "paid", key: "k" });
    const notes = await ctx.call("notes", { definition: "notes", input: paid });
    return [labels, flaky, winner, notes, await ctx.step("send", () => Deno.exit(1))];
  });
  const options = {
    input: ["a", "bb", "cc"],
    answers: { "label": "x", "docs[2]/label": { choice: "y" } },
    events: { paid: 5 },
    calls: { notes: (usd) => usd * 2 },
    steps: { send: "sent" },
  };
  const { output, steps } = await runLocal(flow, options);
  expect(output)
    .toEqual([["short", "x", "y"], "1970-01-01T00:00:00.000Z", "WaitExpiredError", 10, "sent"]);
  expect(steps.slice(-4).map(({ key, status }) => `${key} ${status}`))
    .toEqual(["never timed_out", "paid succeeded", "notes succeeded", "send succeeded"]);

  await expect(runLocal(flow, { ...options, answers: {} }))
    .rejects.toThrow('waits at "docs[1]/label". Give runLocal answers: { "label": … }');
  await expect(runLocal(flow, { ...options, answers: { label: "z" } })).rejects.toThrow("x, y");
  await expect(runLocal(flow, { ...options, steps: { send: () => JSON.parse("{") } }))
    .rejects.toThrow(StepFailedError);
});

Deno.test("runLocal fails a function that a replay would not repeat, and bad calls", async () => {
  const failureOf = (code) => runLocal(workflow({ id: "f" }, code)).catch(({ message }) => message);
  let count = 0;
  expect(await failureOf(() => count++)).toContain("returned 0, but in a replay it returned 1");
  expect(await failureOf((ctx) => ctx.step(`s${count++}`, () => 1)))
    .toContain('called "s2", but in a replay it called "s3"');
  expect(await failureOf((ctx) => ctx.step(`s${count++}`, () => JSON.parse("{"))))
    .toContain('called "s4", but in a replay it called "s5"');
  expect(await failureOf((ctx) => ctx.step("a/b", () => 1))).toContain('"a/b" cannot name a call');
  expect(await failureOf((ctx) => ctx.step("big", () => cycle).catch(() => "caught")))
    .toContain('step "big": a value is not JSON');
});

Deno.test("runLocal refuses a stand-in that is never reached, before a step of a like name runs", async () => {
  const ran = [];
  const flow = workflow({ id: "flow" }, async (ctx) => {
    for (const name of ["pay", "pad", "send_mail"]) await ctx.step(name, () => ran.push(name));
  });
  const refusals = [
    [{ steps: { pya: 1 } }, '"pay" was about to really run', []],
    [{ calls: { pay: 1 } }, 'calls has a stand-in for "pay"', []],
    [{ steps: { pad: 1, sendMail: 1 } }, 'steps: { "send_mail": … }', ["pay"]],
    [{ answers: { approve: "yes" } }, '"approve", which the run never', [
      "pay",
      "pad",
      "send_mail",
    ]],
    [{ cancelAt: "wait" }, 'cancelAt names "wait"', ["pay", "pad", "send_mail"]],
  ];
  for (const [options, cause, real] of refusals) {
    await expect(runLocal(flow, options)).rejects.toThrow(cause);
    expect(ran.splice(0)).toEqual(real);
  }
});

Deno.test("runLocal gives the function a step's result, however soon after the last it comes", async () => {
  for (let ticks = 0; ticks < 8; ticks++) {
    const flow = workflow({ id: "flow" }, async (ctx) => {
      await ctx.sleep("rest", { ms: 1 });
      return await ctx.map("each", [0, ticks], (ctx, count) =>
        ctx.step("tick", async () => {
          for (let tick = 0; tick < count; tick++) await 0;
          return count;
        }));
    });
    expect((await runLocal(flow)).output).toEqual([0, ticks]);
  }
});

Deno.test("runLocal takes a step that throws before any await, with no time passing", async () => {
  const flow = workflow({ id: "flow" }, (ctx) =>
    Promise.race([
      ctx.sleep("deadline", { ms: 1 }),
      ctx.step("parse", () => JSON.parse("{")).catch(({ name }) => ctx.step("undo", () => name)),
    ]));
  expect((await runLocal(flow)).output).toBe("StepFailedError");
});

Deno.test("runLocal refuses an answer with no value for the ask's schema", async () => {
  const question = { question: "?", choices: ["yes"], schema: { type: "number" } };
  const flow = workflow({ id: "flow" }, (ctx) => ctx.ask("approve", question));
  await expect(runLocal(flow, { answers: { approve: "yes" } })).rejects.toThrow("needs a value");
});

Deno.test("an at_most_once step waits while a step that a deploy added hides an earlier one", async () => {
  const code = (ctx) =>
    ctx.map("all", [0, 1], async (ctx) => {
      await ctx.step("added", () => {});
      await ctx.step("pay", () => {}, { effect: "at_most_once" });
    });
  const replay = new Replay({ code });
  async function dueAfter(key, effect) {
    const value = { kind: "step", status: "succeeded", effect };
    replay.add([{ key, revision: replay.revision + 1, value }]);
    await replay.settle();
    return replay.takeDue().map(({ key }) => key);
  }
  expect(await dueAfter("all[0]/pay", "at_most_once")).toEqual(["all[0]/added", "all[1]/added"]);
  expect(await dueAfter("all[1]/added")).toEqual([]);
  expect(await dueAfter("all[0]/added")).toEqual(["all[1]/pay"]);
});
