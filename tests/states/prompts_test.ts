import { expect } from "expect";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

const END = "<result>done</result>";
const withPolicy = (entries, body) => `---\nallowed_transitions: [${entries}]\n---\n${body}`;
const histories = ({ turns }) =>
  turns.map(({ history }) => `${history.kind} ${history.conversation?.id ?? ""}`.trim());
/** The model says what its prompt tells it to. */
const parrot = ({ prompt }) => prompt.split("say ")[1];

Deno.test("each tag does to the conversation what it promises", async () => {
  await using world = await createWorld({
    "flow/START.md": "say <goto>CALL</goto>",
    "flow/CALL.md": 'say <call return="FUNCTION">SCRIPT</call>',
    "flow/SCRIPT.sh":
      `echo "$RAYMOND_SESSION_ID $RAYMOND_CONTEXT_TOKENS" > seen; echo '<goto>END</goto>'`,
    "flow/FUNCTION.md": 'say <function return="RESET">END</function>',
    "flow/RESET.md": "say <reset>END</reset>",
    "flow/END.md": "say <result> {{context_tokens}} </result>",
  }, { model: parrot });
  const run = await world.start("flow");
  expect(await run.ended()).toMatchObject({ result: "0", cost_usd: 0.07 });
  expect(histories(world))
    .toEqual(["fresh", "continue c1", "branch c1", "continue c1", "fresh", "continue c1", "fresh"]);
  expect(world.folder.lines("seen")).toEqual(["c1 200"]);
});

Deno.test("a prompt is rendered once, and a state's model wins over the run's", async () => {
  await using world = await createWorld({
    "flow/START.md": "{{input}} {{agent_id}} {{unknown}} say <goto>NEXT</goto>",
    "flow/NEXT.md": `---\nmodel: Opus\neffort: high\n---\n{{input}} say ${END}`,
  }, { model: parrot });
  await (await world.start("flow", { input: "{{agent_id}}", model: "haiku" })).ended();
  expect(world.turns.map(({ prompt, model, effort }) => [prompt.split(" say")[0], model, effort]))
    .toEqual([["{{agent_id}} main {{unknown}}", "haiku", undefined], [
      "{{input}}",
      "opus",
      "high",
    ]]);
});

Deno.test("a policy of one entry needs no tag, and prints still show", async () => {
  await using world = await createWorld({
    "flow/START.md": withPolicy('{ tag: goto, target: LAST, input: "from {{agent_id}}" }', "Work"),
    "flow/LAST.sh": 'echo "<result>$RAYMOND_INPUT</result>"',
  }, { model: () => "<print>half way</print> All done." });
  const run = await world.start("flow");
  expect((await run.ended()).result).toBe("from main");
  expect((await run.events("print_output")).map(({ Content }) => Content)).toEqual(["half way"]);
});

Deno.test("bad output gets a reminder in the same conversation", async () => {
  await using world = await createWorld({
    "flow/START.md": withPolicy("{ tag: goto, target: START }, { tag: result }", "Decide"),
  }, { model: (_, count) => ["No tag", "<reset>START</reset>", END][count - 1] });
  const run = await world.start("flow");
  expect(await run.ended()).toMatchObject({ status: "completed", cost_usd: 0.03 });
  expect(histories(world)).toEqual(["fresh", "continue c1", "continue c1"]);
  expect(world.turns[1].prompt).toMatch(/^Decide[^]*<goto>START<\/goto>/);
});

Deno.test("the third bad output is fatal, and without a policy the first", async () => {
  await using world = await createWorld({
    "strict/START.md": withPolicy("{ tag: goto, target: START }, { tag: result }", "Decide"),
    "loose/START.md": "Decide",
  }, { model: () => "No tag" });
  expect(await (await world.start("strict")).ended()).toMatchObject({
    status: "failed",
    cost_usd: 0.03,
  });
  expect(await (await world.start("loose")).ended()).toMatchObject({
    status: "failed",
    cost_usd: 0.01,
  });
});

Deno.test("a failing backend is tried after 1 s and 4 s, then pauses its agent", async () => {
  const times = [];
  await using world = await createWorld({ "flow/START.md": "Work" }, {
    model() {
      times.push(world.clock.nowMs());
      return { kind: "failed", message: "API Error: 529", permanent: false, costUsd: 0.5 };
    },
  });
  const run = await world.start("flow");
  for (const [count, delayMs] of [[1, 1000], [2, 4000]]) {
    await run.event("error_occurred", count);
    world.clock.advance(delayMs - 1);
    expect((await run.read()).cost_usd).toBe(count * 0.5);
    world.clock.advance(1);
  }
  const { result, cost_usd } = await run.ended();
  expect(times.map((atMs) => atMs - times[0])).toEqual([0, 1000, 5000]);
  expect(histories(world)).toEqual(["fresh", "fresh", "fresh"]);
  expect([result, cost_usd])
    .toEqual(["main paused at START.md: failed 3 times in a row: API Error: 529", 1.5]);
});

Deno.test("what cannot heal pauses the agent at once", async () => {
  await using world = await createWorld({
    "login/START.md": "Work",
    "broken/START.sh": "echo '<goto>BAD</goto>'",
    "broken/BAD.md": "---\nmodel: [\n---\nWork",
  }, { model: () => ({ kind: "failed", message: "Not logged in", permanent: true }) });
  expect((await (await world.start("login")).ended()).result).toContain("Not logged in");
  expect((await (await world.start("broken")).ended()).result).toMatch(/BAD\.md:\d/);
  expect(world.turns.length).toBe(1);
});

Deno.test("a usage limit spends no attempt, and its wait outlives a restart", async () => {
  const HOUR = 3_600_000;
  const times = [];
  await using world = await createWorld({ "flow/START.md": "Work" }, {
    model(_, count) {
      times.push(world.clock.nowMs());
      return count > 4
        ? END
        : { kind: "usage_limit", message: "limit", resetsAtMs: times.at(-1) + HOUR };
    },
  });
  const run = await world.start("flow");
  for (let count = 1; count <= 4; count++) {
    expect((await run.event("workflow_waiting", count)).WaitSeconds).toBe(3900);
    await world.restart({ downMs: HOUR });
    world.clock.advance(300_000);
  }
  expect((await run.ended()).status).toBe("completed");
  expect(times.map((atMs) => (atMs - times[0]) / 3_900_000)).toEqual([0, 1, 2, 3, 4]);
});

Deno.test("past its budget a run saves the transition, runs scripts, and pays for no more", async () => {
  await using world = await createWorld({
    "flow/START.md": "say <goto>SCRIPT</goto>",
    "flow/SCRIPT.sh": "echo ran >> trace; echo '<goto>START</goto>'",
  }, { model: parrot });
  const { result, cost_usd } = await (await world.start("flow", { budget: 0.015 })).ended();
  expect(result).toMatch(/main paused at START.md: budget exceeded/);
  expect([cost_usd, world.folder.lines("trace").length]).toEqual([0.02, 2]);
  expect(world.turns.map(({ maxCostUsd }) => maxCostUsd)).toEqual([0.015, 0.005]);
});

Deno.test("agents that work at once share what is left of the budget", async () => {
  await using world = await createWorld({
    "flow/START.sh": "echo '<fork>WORK</fork><fork>WORK</fork><goto>WORK</goto>'",
    "flow/WORK.md": "Work",
  }, { model: () => until(() => world.turns.length === 3 && END) });
  await (await world.start("flow", { budget: 3 })).ended();
  expect(world.turns.map(({ maxCostUsd }) => maxCostUsd)).toEqual([1, 1, 1]);
});

Deno.test("a turn that its share cut short goes on in its conversation", async () => {
  await using world = await createWorld({ "flow/START.md": "Work" }, {
    model: (_, count) => count <= 4 ? { kind: "out_of_budget", costUsd: 1 } : END,
  });
  const run = await world.start("flow", { budget: 10 });
  expect(await run.ended()).toMatchObject({ status: "completed", cost_usd: 4.01 });
  expect(new Set(histories(world).slice(1))).toEqual(new Set(["continue c1"]));
});

Deno.test("a turn that was killed after it had spent goes on where that spend is counted", async () => {
  await using world = await createWorld({ "flow/START.md": "Work on {{input}}" }, {
    model: (_, count) => count === 1 ? { hang: true } : END,
  });
  const run = await world.start("flow", { input: "this" });
  await until(async () => (await run.read()).agents[0].session_id);
  await world.restart();
  expect((await run.ended()).status).toBe("completed");
  expect(histories(world)).toEqual(["fresh", "continue c1"]);
  expect(world.turns[1].prompt).toBe("Work on this");
});

Deno.test("workers that start one by one cannot together spend past the budget", async () => {
  await using world = await createWorld({
    "flow/START.sh":
      `if (($(ls made 2>/dev/null | wc -l) < 12)); then mkdir -p made; mktemp -p made >&2
      echo '<fork next="START">WORK</fork>'; else touch forked; echo '${END}'; fi`,
    "flow/WORK.md": "Work",
  }, {
    model: ({ maxCostUsd }) =>
      until(() =>
        world.folder.has("forked") && { kind: "answered", text: END, costUsd: maxCostUsd }
      ),
  });
  const { cost_usd } = await (await world.start("flow", { budget: 10 })).ended();
  expect([world.turns.length, cost_usd < 10.001]).toEqual([12, true]);
});

Deno.test("a file that runs as a prompt is held to the budget, whatever it is called", async () => {
  await using world = await createWorld({
    "flow/START.sh": "echo '<goto>LOUD.SH</goto>'",
    "flow/LOUD.SH": `say ${END}`,
  }, { model: parrot });
  await (await world.start("flow", { budget: 3 })).ended();
  expect(world.turns.map(({ maxCostUsd }) => maxCostUsd)).toEqual([3]);
});
