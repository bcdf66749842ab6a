import { expect } from "expect";
import { createStepsWorld } from "../support/steps.ts";
import { until } from "../support/until.ts";

const ECHO = 'cp "$RAY_INPUT_FILE" "$RAY_OUTPUT"; echo "<result></result>"';
const MINUTE = 60_000;
const worldWith = (files, options) => createStepsWorld(options, { "flow/ECHO.sh": ECHO, ...files });

Deno.test("a join collects the workers forked since the last, in fork order, across a restart", async () => {
  await using world = await worldWith({
    "flow/START.sh":
      `echo '<fork input="first">ASK</fork><fork input="é">ECHO</fork><join>AGAIN</join>'`,
    "flow/ASK.sh": `echo '<ask next="ECHO">?</ask>'`,
    "flow/AGAIN.sh":
      `echo "$RAYMOND_INPUT" >> trace; echo '<fork next="JOIN" input="later">ECHO</fork>'`,
    "flow/JOIN.sh": "echo '<join>NONE</join>'",
    "flow/NONE.sh": `echo "$RAYMOND_INPUT" >> trace; echo '<join>ECHO</join>'`,
  });
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  await run.event("agent_terminated");
  await world.restart();
  await ask.answer("slow");
  expect((await run.ended()).result).toBe("[]");
  expect(world.folder.lines("trace")).toEqual([
    '[{"agent_id":"main_ask1","result":"slow"},{"agent_id":"main_echo2","result":"é"}]',
    '[{"agent_id":"main_echo3","result":"later"}]',
  ]);
});

Deno.test("a join that only a paused worker holds is paused too, and a retry finishes both", async () => {
  await using world = await worldWith({
    "flow/START.sh": `echo '<fork>WORK</fork><join>ECHO</join>'`,
    "flow/WORK.sh": "echo '<reset-workflow>../absent</reset-workflow>'",
  });
  const run = await world.start("flow");
  expect(await run.ended()).toMatchObject({
    status: "failed",
    agents: [{ status: "paused" }, { status: "paused" }],
  });
  world.folder.write({ "flow/WORK.sh": "echo '<result>mended</result>'" });
  expect((await world.post(`${run.path}/retry`)).body).toEqual({
    run_id: run.id,
    status: "running",
    changed_states: ["WORK.sh"],
  });
  expect((await run.ended()).result).toBe('[{"agent_id":"main_work1","result":"mended"}]');
});

Deno.test("the new tags are text wherever Raymond would have found a successor, or a policy omits them", async () => {
  const mapping = "<join>a</join><wait>b</wait>".repeat(6000);
  await using world = await worldWith({
    "flow/START.sh":
      `echo '${mapping} <wait><fork next="PROMPT">ECHO</fork><fork>ECHO</fork></wait>'`,
    "flow/PROMPT.md":
      "---\nallowed_transitions: [{ tag: goto, target: ECHO, input: implicit }]\n---\nWork",
    "loose/START.md": "Work",
    "listed/START.md": "---\nallowed_transitions: [{ tag: join }, { tag: result }]\n---\nWork",
    "listed/ECHO.sh": ECHO,
  }, { model: () => "<join>ECHO</join>" });
  const resultOf = async (id) => (await (await world.start(id)).ended()).result;
  expect([await resultOf("flow"), await resultOf("loose"), await resultOf("listed")])
    .toEqual(["implicit", expect.stringContaining("no transition tag"), "[]"]);
});

Deno.test("a sleep keeps its deadline through a restart, a cancel and a retry", async () => {
  await using world = await worldWith({
    "flow/START.sh": `echo start >> trace; echo '<sleep for="10m">LATER</sleep>'`,
    "flow/LATER.sh": `echo '<sleep until="2027-01-04T10:20:00+01:00" input="awake">ECHO</sleep>'`,
  });
  const run = await world.start("flow");
  await run.event("agent_resting");
  await world.restart({ downMs: 4 * MINUTE });
  await run.cancel();
  await world.post(`${run.path}/retry`);
  expect((await world.steps.get(`${run.path}/overview`)).body.run.present).toMatchObject({
    activity: "sleeping",
    until: "2027-01-04T09:10:00.000Z",
  });
  world.clock.advance(6 * MINUTE);
  expect((await run.event("agent_resting", 3)).Until).toBe("2027-01-04T09:20:00.000Z");
  world.clock.advance(10 * MINUTE);
  expect([(await run.ended()).result, world.folder.lines("trace")]).toEqual(["awake", ["start"]]);
});

Deno.test("a wait takes a published, parked or signalled event, or times out", async () => {
  await using world = await worldWith({
    "flow/START.sh": `echo "<wait event='go' key='k' timeout='1m' $RAYMOND_INPUT>ECHO</wait>"`,
    "flow/LATE.sh": "echo '<result>late</result>'",
  });
  const waiting = async (input) => {
    const run = await world.start("flow", { input });
    await run.event("agent_resting");
    return run;
  };
  const published = await waiting();
  await world.restart();
  expect([(await published.read()).status, await published.asks()]).toEqual(["running", []]);
  expect([
    await world.steps.publish({ payload: { ok: true } }),
    await world.steps.publish({ payload: "parked" }),
  ]).toEqual(["delivered", "parked"]);
  const [parked, signalled, late, fatal] = [
    await waiting(),
    await waiting(),
    await waiting('timeout_next="LATE"'),
    await waiting(),
  ];
  await world.steps.post(`${signalled.path}/signal`, { event: "go", payload: 7 });
  world.clock.advance(MINUTE);
  expect(
    await Promise.all(
      [published, parked, signalled, late, fatal].map(async (run) => (await run.ended()).result),
    ),
  )
    .toEqual([
      '{"ok":true}',
      "parked",
      "7",
      "late",
      expect.stringContaining('no "go" came within 1m'),
    ]);
});

Deno.test("a bad sleep, wait or choice is bad output that names the fix", async () => {
  await using world = await worldWith({ "flow/START.sh": 'echo "$RAYMOND_INPUT"' });
  const causes = {
    "<sleep>ECHO</sleep>": "for and until",
    '<sleep for="soon">ECHO</sleep>': "such as 90s",
    '<sleep until="tomorrow">ECHO</sleep>': "RFC 3339",
    '<wait key="k">ECHO</wait>': "needs an event",
    '<ask choices="yes,no">?</ask>': "approve:SHIP",
    '<ask choices="a:ECHO,A:ECHO">?</ask>': "label of its own",
    '<ask choices="a:GONE">?</ask>': "GONE",
  };
  for (const [input, cause] of Object.entries(causes)) {
    expect((await (await world.start("flow", { input })).ended()).result).toContain(cause);
  }
});

Deno.test("choices route by the label, and refuse anything else", async () => {
  await using world = await worldWith({
    "flow/START.sh": `echo '<ask choices="approve:SHIP, Not yet:ECHO">?</ask>'`,
    "flow/SHIP.sh": 'echo "<result>shipped [$RAYMOND_INPUT]</result>"',
  });
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  expect(ask.choices).toEqual(["approve", "Not yet"]);
  for (const answer of ["", "no", "approved", "approve? no", "do not approve"]) {
    expect(await ask.answer(answer)).toMatchObject({
      status: 400,
      body: { error: expect.stringContaining("approve, Not yet") },
    });
  }
  await ask.answer(" NOT YET: fix the title");
  expect((await run.ended()).result).toBe("fix the title");
  const other = await world.start("flow");
  await (await other.nextAsk()).answer("Approve");
  expect((await other.ended()).result).toBe("shipped []");
});

Deno.test("a model cannot use choices to leave its policy", async () => {
  const tags = [
    '<ask choices="a:SHIP">?</ask>',
    '<ask choices="yes:SHIP,no:SHIP">?</ask>',
    '<ask choices="no:ECHO,yes:SHIP">?</ask>',
  ];
  await using world = await worldWith({
    "flow/START.md":
      '---\nallowed_transitions: [{ tag: ask, next: ECHO }, { tag: ask, choices: "yes:SHIP,no:ECHO" }]\n---\nAsk',
    "flow/SHIP.sh": ECHO,
  }, { model: (_, count) => tags[count - 1] });
  expect((await (await world.start("flow")).nextAsk()).choices).toEqual(["no", "yes"]);
  expect(world.turns.length).toBe(3);
});

Deno.test("options for a state that does not exist are a problem that names the nearest", async () => {
  await using world = await createStepsWorld({}, {
    "typo/workflow.yaml": "state_options:\n  STRAT: { effect: at_most_once }",
    "typo/START.sh": "",
  });
  expect((await world.get("/workflows/problems")).body).toMatchObject([{
    line: 2,
    error: expect.stringContaining("Did you mean START"),
  }]);
});

Deno.test("an at_most_once state that a restart or a cancel cut off runs again only by force", async () => {
  await using world = await createStepsWorld({}, {
    "flow.yaml":
      "states:\n  START:\n    effect: at_most_once\n    sh: echo sent >> trace; [ -e go ] || sleep 600; echo '<result></result>'",
  });
  const run = await world.start("flow.yaml");
  const sent = (count) => until(() => world.folder.lines("trace").length === count);
  const retry = async (body) => (await world.post(`${run.path}/retry`, body)).body;
  await sent(1);
  await world.restart();
  expect((await run.ended()).result).toContain("outcome is unknown");
  expect((await retry()).reason).toBe("outcome_unknown");
  await retry({ force: true });
  await sent(2);
  await run.cancel();
  expect((await retry()).reason).toBe("outcome_unknown");
  world.folder.write({ go: "" });
  await retry({ force: true });
  expect([(await run.ended()).status, world.folder.lines("trace").length]).toEqual([
    "completed",
    3,
  ]);
});
