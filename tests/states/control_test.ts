// Permission asks and messages, with a scripted backend. end-to-end/control_test.ts has the real CLIs.

import { once } from "node:events";
import { expect } from "expect";
import { permissionQuestion } from "../../core/engine/asks/permission_question.ts";
import { leaseIdOf, loseLease } from "../../core/engine/leases.ts";
import { Rayline } from "../../sdk/mod.ts";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

const MINUTE = 60_000;
const FLOW = {
  "flow/workflow.yaml": "state_options: { START: { effect: at_most_once } }",
  "flow/START.md": "---\npermissions: ask\n---\nWork",
};
const shell = (command) => ({ tool: "Bash", input: { command }, command });

/** Each turn asks for the commands that `plan` gives it, and ends with what it was answered. */
const asksFor = (plan) => async (turn, number) => {
  const answers = [];
  for (const command of plan(number)) answers.push(await turn.askPermission(shell(command)));
  return turn.signal.aborted ? { kind: "stopped" } : `<result>${answers.join()}</result>`;
};

const tell = (world, run, body) => world.post(`/v1/api/runs/${run.id}/tell`, body);
const kindsOf = async (world, run) =>
  (await world.get(`/v1/api/runs/${run.id}/events?limit=1000`)).body.events.map(({ kind }) => kind);
const untilStopped = (world, run) =>
  until(async () => (await kindsOf(world, run)).includes("step_failed"));

Deno.test("allow holds once, always holds for the run, and neither for another call", async () => {
  const model = asksFor(() => ["push", "push", "push", "push --force"]);
  await using world = await createWorld(FLOW, { model });
  const run = await world.start("flow");
  const asked = [];
  for (const answer of ["allow", "always", "deny"]) {
    const ask = await run.nextAsk();
    expect(ask.choices).toEqual(["allow", "always", "deny"]);
    expect((await run.read()).status).toBe("asking");
    expect((await ask.answer("yes")).status).toBe(400);
    asked.push(/```sh\n(.*)/.exec(ask.prompt)[1]);
    await ask.answer(answer);
  }

  expect((await run.ended()).result).toBe("true,true,true,false");
  expect(asked).toEqual(["push", "push", "push --force"]);
  expect(world.turns).toHaveLength(1);

  const other = await world.start("flow");
  expect((await other.nextAsk()).prompt).toContain("push");
});

Deno.test("after five minutes the process goes, and a later allow is spent once, on the same call", async () => {
  const model = asksFor((turn) => turn === 1 ? ["push"] : ["push -f", "push", "push"]);
  await using world = await createWorld(FLOW, { model });
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  world.clock.advance(5 * MINUTE - 1);
  expect(world.turns[0].signal.aborted).toBe(false);
  world.clock.advance(1);
  await untilStopped(world, run);
  await world.restart({ downMs: 1000 * MINUTE });
  expect((await run.nextAsk()).ask_id).toBe(ask.ask_id);
  expect(world.turns).toHaveLength(1);

  await ask.answer("allow: but only to main");
  for (const command of ["push -f", "push"]) {
    const next = await run.nextAsk();
    expect(next.prompt).toContain(`\n${command}\n`);
    await next.answer("deny");
  }

  expect((await run.ended()).result).toBe("false,true,false");
  expect(world.turns[1].history).toMatchObject({ kind: "continue", conversation: { id: "c1" } });
  expect(world.turns[1].prompt).toMatch(/They allowed it[^]*but only to main/);
});

Deno.test("a restart in the first five minutes keeps the ask too", async () => {
  await using world = await createWorld(FLOW, { model: asksFor(() => ["push"]) });
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  await world.restart();
  await ask.answer("deny");

  expect((await run.ended()).result).toBe("false");
  expect(world.turns.map(({ prompt }) => prompt.includes("They denied it"))).toEqual([false, true]);
});

Deno.test("if a waiting turn's worker is lost, only an at_most_once state loses its ask", async () => {
  const files = { ...FLOW, "plain/START.md": FLOW["flow/START.md"] };
  await using world = await createWorld(files, { model: asksFor(() => ["push"]) });
  const [once, plain] = [await world.start("flow"), await world.start("plain")];
  const [withdrawn, kept] = [await once.nextAsk(), await plain.nextAsk()];
  await world.daemon.runtime.engine.command((tx) => {
    for (const { id, leaseToken } of tx.store.queue.withProcess.all({})) {
      loseLease(tx, leaseIdOf(id, leaseToken));
    }
  });

  expect((await once.ended()).result).toContain("outcome is unknown");
  expect((await withdrawn.answer("allow")).status).toBe(404);
  expect((await plain.nextAsk()).ask_id).toBe(kept.ask_id);
  expect(world.turns).toHaveLength(2);
});

Deno.test("calls made at once are asked one at a time", async () => {
  const model = async ({ askPermission }) =>
    `<result>${await Promise.all(["a", "b"].map((one) => askPermission(shell(one))))}</result>`;
  await using world = await createWorld(FLOW, { model });
  const run = await world.start("flow");
  for (const answer of ["deny", "allow"]) await (await run.nextAsk()).answer(answer);

  expect((await run.ended()).result).toBe("false,true");
});

Deno.test("an ask is withdrawn if its turn dies, or its run is cancelled", async () => {
  const death = Promise.withResolvers();
  const model = (turn, number) => {
    const answer = turn.askPermission(shell("push"));
    return number === 1 ? death.promise : answer.then(() => ({ kind: "stopped" }));
  };
  await using world = await createWorld(FLOW, { model });
  const run = await world.start("flow");
  const first = await run.nextAsk();
  death.resolve({ kind: "failed", message: "it crashed", permanent: true });
  expect((await run.ended()).result).toContain("it crashed");
  expect((await first.answer("allow")).status).toBe(404);

  await world.post(`/v1/api/runs/${run.id}/retry`, { force: true });
  const second = await run.nextAsk();
  await world.post(`/v1/api/runs/${run.id}/cancel`, {});
  expect(world.turns[1].signal.aborted).toBe(true);
  expect((await second.answer("allow")).status).toBe(404);
});

Deno.test("a fork has none of its original's answers, and asks for itself", async () => {
  const files = { ...FLOW, "flow/workflow.yaml": "" };
  await using world = await createWorld(files, { model: asksFor(() => ["push", "pull"]) });
  const run = await world.start("flow");
  await (await run.nextAsk()).answer("always");
  await run.nextAsk();
  const { body } = await world.post(`/v1/api/runs/${run.id}/fork`, { at: "main/START.md[0]" });
  const fork = world.run(body.run_id);
  for (const answer of ["deny", "allow"]) await (await fork.nextAsk()).answer(answer);

  expect((await fork.ended()).result).toBe("false,true");
  expect((await run.read()).status).toBe("asking");
});

Deno.test("a state without permissions: ask skips them, unless the run keeps them", async () => {
  for (const skips of [true, false]) {
    await using world = await createWorld({ "flow/START.md": "Work" }, {
      model: () => "<result></result>",
      config: { dangerously_skip_permissions: skips },
    });
    await (await world.start("flow")).ended();
    const [{ skipPermissions, askPermission }] = world.turns;
    expect([skipPermissions, !askPermission]).toEqual([skips, skips]);
  }
});

Deno.test("a question shows all of the call, whatever the call holds", () => {
  const command = "echo ```\n# \x1b]0;; rm -r ~\x07\u202e";
  expect(permissionQuestion({ tool: "Bash", input: { command, timeout: 5 }, command })).toBe(
    "May the agent run this command with `Bash`?\n\n" +
      "````sh\necho ```\n# \\u{1b}]0;; rm -r ~\\u{7}\\u{202e}\n````\n\n" +
      '```json\n{\n  "timeout": 5\n}\n```',
  );
  const edits = [{ path: "/a", before: "1\n2\n3\n4\nold\n5", after: "1\n2\n3\n4\nnew\n5" }];
  expect(permissionQuestion({ tool: "Edit", input: {}, edits }))
    .toContain("```diff\n+++ /a\n 2\n 3\n 4\n-old\n+new\n 5\n```");
});

Deno.test("a message outlasts a restart and a failed turn, and is read once a turn keeps it", async () => {
  const replies = [
    { hang: true },
    { kind: "failed", message: "overloaded", permanent: true },
    "<goto>NEXT</goto>",
    "<result>done</result>",
  ];
  await using world = await createWorld({ "flow/START.md": "Work", "flow/NEXT.md": "More" }, {
    model: (_, number) => replies[number - 1],
  });
  const run = await world.start("flow");
  await until(() => world.turns.length === 1);
  const { runs } = new Rayline({ endpoint: world.url });
  expect(await runs.tell(run.id, { text: "\0not that file" }))
    .toEqual({ runId: run.id, agentId: "main", messageId: expect.any(Number) });
  const { name } = (await world.get("/v1/api/session")).body;
  const { events } = (await world.get(`/v1/api/runs/${run.id}/events`)).body;
  expect(events.find(({ payload }) => payload.text === "\ufffdnot that file").payload.by).toBe(
    name,
  );
  expect((await world.get("/v1/api/audit?action=tell_agent")).body)
    .toMatchObject([{ by: name, resource: run.id }]);
  await world.restart();
  await run.ended();
  expect(await kindsOf(world, run)).not.toContain("message_delivered");
  await world.post(`/v1/api/runs/${run.id}/retry`, {});

  expect((await run.ended()).result).toBe("done");
  expect(world.turns.map(({ prompt }) => prompt.includes("not that file")))
    .toEqual([false, true, true, false]);
  expect((await kindsOf(world, run)).filter((kind) => kind.startsWith("message_")))
    .toEqual(["message_told", "message_delivered"]);
});

Deno.test("a message that nobody could read is refused, with the reason", async () => {
  const finish = new EventTarget();
  await using world = await createWorld({ "flow/START.md": "Work" }, {
    model: () => once(finish, "now").then(() => "<result></result>"),
  });
  const run = await world.start("flow");
  await until(() => world.turns.length === 1);
  for (const text of [" ", "x".repeat(70_000), undefined]) {
    expect((await tell(world, run, { text })).status).toBe(400);
  }
  const stray = await tell(world, run, { text: "hi", agent: "mian" });
  expect([stray.status, JSON.stringify(stray.body)])
    .toEqual([404, expect.stringContaining("Name one of: main")]);
  const flood = await Promise.all([...Array(101)].map(() => tell(world, run, { text: "hi" })));
  expect(flood.filter(({ status }) => status !== 200).map(({ status }) => status)).toEqual([409]);
  finish.dispatchEvent(new Event("now"));
  await run.ended();
  expect(JSON.stringify((await tell(world, run, { text: "hi" })).body)).toContain("has ended");
});

Deno.test("a run says which message its agent ended without reading", async () => {
  await using world = await createWorld({
    "flow/START.sh": `echo '<ask next="END">Go?</ask>'`,
    "flow/END.sh": "echo '<result></result>'",
  });
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  await tell(world, run, { text: "not on Friday" });
  const unread = async (view = "") =>
    (await world.get(`/v1/api/runs/${run.id}${view}`)).body.unread_messages;
  expect(await unread()).toBeUndefined();
  await ask.answer("yes");
  await run.ended();
  for (const view of ["", "/overview"]) {
    expect(await unread(view)).toMatchObject([{ agent_id: "main", text: "not on Friday" }]);
  }
});
