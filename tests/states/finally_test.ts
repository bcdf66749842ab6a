import { expect } from "expect";
import { createStepsWorld } from "../support/steps.ts";
import { isAlive, until } from "../support/until.ts";

const says = (tag) => `echo '${tag}'`;
const DONE = says("<result>done</result>");
/** Notes its input. While the file `hold` is there, it goes no further. */
const CLEAN = `echo "$RAYMOND_INPUT" >> cleaned; echo $$ > clean.pid
  while [ -e hold ]; do sleep 0.01; done; ${says("<result>clean</result>")}`;
const HANGS = `[ -e go ] || { echo $$ > pid; sleep 600; }; ${DONE}`;

function worldWith(states, options) {
  const files = { "workflow.yaml": "finally: CLEAN", "CLEAN.sh": CLEAN, ...states };
  return createStepsWorld(
    options,
    Object.fromEntries(
      Object.entries(files).flatMap(([name, text]) => text ? [[`flow/${name}`, text]] : []),
    ),
  );
}

/** Starts `id`, and cancels it once its step hangs. The clean-up is then held in its first state. */
async function cancelAndHold({ folder, steps }, id = "flow") {
  folder.write({ hold: "" });
  const run = await steps.start(id);
  await until(() => folder.read("pid"));
  const reply = await run.cancel();
  await until(() => folder.read("clean.pid"));
  return { run, reply };
}

const retry = (world, run, body) => world.steps.post(`${run.path}/retry`, body);
const groups = async (world, run) =>
  (await world.steps.get(`${run.path}/groups`)).body.groups.map(({ id, status }) =>
    `${id} ${status}`
  ).sort();
const present = async (world, run) =>
  (await world.steps.get(`${run.path}/overview`)).body.run.present;

Deno.test("finally runs at each ending, with the status as its input, and changes none", async () => {
  await using world = await worldWith({
    "START.sh": `case $RAYMOND_INPUT in
      good) ${DONE};; bad) echo boom; exit 1;; *) ${says('<ask next="START">Well?</ask>')};; esac`,
  });
  const { steps, folder } = world;
  const cleaned = { cleanup: { status: "succeeded" } };
  expect(await (await steps.start("flow", { input: "good" })).ended())
    .toMatchObject({ status: "succeeded", output: "done", ...cleaned });
  expect(await (await steps.start("flow", { input: "bad" })).ended())
    .toMatchObject({ status: "failed", error: expect.stringContaining("boom"), ...cleaned });

  const [cancelled, late] = [
    await steps.start("flow"),
    await steps.start("flow", { run_timeout_ms: 5000 }),
  ];
  for (const { id } of [cancelled, late]) await world.run(id).nextAsk();
  await cancelled.cancel();
  expect(await cancelled.ended()).toMatchObject({ status: "cancelled", ...cleaned });
  world.clock.advance(5000);
  expect(await late.ended()).toMatchObject({ status: "timed_out", ...cleaned });

  expect(folder.lines("cleaned")).toEqual(["succeeded", "failed", "cancelled", "timed_out"]);
  expect(await late.kinds()).toMatch(
    /run_stopping run_cleanup_started .* run_cleanup_ended workflow_failed run_ended$/,
  );
});

Deno.test("a cancel stops the step at once, and the run shows that it is cleaning up", async () => {
  await using world = await worldWith({ "START.sh": HANGS });
  const { run, reply } = await cancelAndHold(world);
  expect(isAlive(world.folder.read("pid"))).toBe(false);
  expect(reply).toMatchObject({ status: "running", cleanup: { ending: "cancelled" } });
  expect(await present(world, run)).toMatchObject({
    activity: "cleaning_up",
    command: `ray runs cancel ${run.id} --force`,
  });

  expect((await world.run(run.id).read()).agents.map(({ status }) => status))
    .toEqual(["terminated", ""]);
  expect(await groups(world, run)).toEqual(["finally running", "main cancelled"]);

  const journal = await run.journal();
  await run.cancel();
  expect((await world.post(`/runs/${run.id}/cancel`)).body.status).toBe("running");
  expect((await retry(world, run, { force: true })).body.reason).toBe("cleaning_up");
  expect((await world.call("DELETE", `/runs/${run.id}`)).body.error).toContain("cleaning up");
  expect(await run.journal()).toEqual(journal);

  world.folder.remove("hold");
  expect((await run.ended()).status).toBe("cancelled");
});

Deno.test("a clean-up does not begin while a stopped step is still dying", async () => {
  await using world = await worldWith({
    "START.sh":
      `trap 'sleep 0.2; echo dying >> cleaned; exit' TERM; echo $$ > pid; sleep 600 & wait`,
  });
  await cancelAndHold(world);
  expect(world.folder.lines("cleaned")).toEqual(["dying", "cancelled"]);
});

Deno.test("a forced cancel stops a clean-up, or skips one that has not begun", async () => {
  await using world = await worldWith({ "START.sh": HANGS });
  const { folder, steps } = world;
  const force = async (run) => (await steps.post(`${run.path}/cancel`, { force: true })).body;
  const { run } = await cancelAndHold(world);
  expect(await force(run)).toMatchObject({ status: "cancelled", cleanup: { status: "stopped" } });
  expect(isAlive(folder.read("clean.pid"))).toBe(false);
  expect((await retry(world, run)).body.reason).toBe("cleaned_up");

  const other = await steps.start("flow");
  expect(await force(other)).toMatchObject({ status: "cancelled", cleanup: { status: "skipped" } });
  expect((await retry(world, other)).status).toBe(200);
  expect(folder.lines("cleaned")).toEqual(["cancelled"]);
});

Deno.test("a clean-up that fails or pauses is recorded, and the run still succeeds", async () => {
  const model = () => ({ kind: "failed", message: "no luck", permanent: true });
  for (
    const states of [{ "CLEAN.sh": "echo no luck; exit 1" }, { "CLEAN.sh": "", "CLEAN.md": "Go" }]
  ) {
    await using world = await worldWith({ "START.sh": DONE, ...states }, { model });
    const run = await world.steps.start("flow");
    expect(await run.ended()).toMatchObject({
      status: "succeeded",
      output: "done",
      cleanup: { status: "failed", error: expect.stringContaining("no luck") },
    });
    expect((await present(world, run)).sentence).toMatch(/^Succeeded.*clean-up failed/);
    expect(await groups(world, run)).toEqual(["finally failed", "main succeeded"]);
    expect(world.logged.map(({ event }) => event)).toContain("cleanup_failed");
  }
});

Deno.test("a clean-up may fork and prompt, past the run's budget, steps and deadline", async () => {
  await using world = await worldWith({
    "START.md": "Loop",
    "CLEAN.sh": says("<fork>TIDY</fork><join>REST</join>"),
    "REST.sh": says('<sleep for="1h">TIDY</sleep>'),
    "TIDY.md": "Tidy",
  }, { model: ({ prompt }) => prompt === "Loop" ? "<goto>START</goto>" : "<result></result>" });
  for (const limit of [{ max_cost_usd: 0.005 }, { max_steps: 1 }]) {
    const run = await world.steps.start("flow", { ...limit, run_timeout_ms: 5000 });
    await world.run(run.id).event("agent_resting", 2);
    world.clock.advance(3_600_000);
    expect(await run.ended())
      .toMatchObject({ status: "failed", cost_usd: 0.03, cleanup: { status: "succeeded" } });
    expect(world.turns.at(-1).maxCostUsd).toBeUndefined();
  }
});

Deno.test("a restart in mid-clean-up takes up the clean-up, and not the stopped step", async () => {
  await using world = await worldWith({ "START.sh": HANGS });
  const { run } = await cancelAndHold(world);
  await world.restart({ whileDown: () => world.folder.remove("hold") });
  expect(await run.ended()).toMatchObject({
    status: "cancelled",
    cleanup: { status: "succeeded" },
  });
  expect(await run.attempts()).toEqual([
    "main/START.sh[0]#0 failed",
    "finally/CLEAN.sh[0]#0 failed",
    "finally/CLEAN.sh[0]#1 succeeded",
  ]);
});

Deno.test("after a clean-up a retry needs force, and the next ending cleans up again", async () => {
  await using world = await worldWith({ "START.sh": `[ -e go ] && ${DONE}` });
  const run = await world.steps.start("flow");
  await run.ended();
  expect(await retry(world, run)).toMatchObject({ status: 409, body: { reason: "cleaned_up" } });
  world.folder.write({ go: "" });
  await retry(world, run, { force: true });
  expect((await run.ended()).output).toBe("done");
  expect(world.folder.lines("cleaned")).toEqual(["failed", "succeeded"]);
  expect((await run.attempts()).at(-1)).toBe("finally/CLEAN.sh[1]#0 succeeded");
});

Deno.test("a parent of another form ends only once its child has cleaned up", async () => {
  await using world = await worldWith({ "START.sh": HANGS });
  const { steps, folder } = world;
  await steps.define("parent", [{ id: "child", kind: "subworkflow", definition: "flow" }]);
  const { run } = await cancelAndHold(world, "parent");
  expect(await run.read()).toMatchObject({ status: "running", cleanup: { status: "pending" } });
  expect((await present(world, run)).sentence).toMatch(/^Cleaning up.*In flow: .*CLEAN/);
  folder.remove("hold");
  expect((await run.ended()).status).toBe("cancelled");

  expect((await retry(world, run)).body.reason).toBe("cleaned_up");
  folder.write({ hold: "", pid: "", "clean.pid": "" });
  await retry(world, run, { force: true });
  await until(() => folder.read("pid"));
  await run.cancel();
  await until(() => folder.read("clean.pid"));
  const { body } = await steps.post(`${run.path}/cancel`, { force: true });
  expect([body.status, isAlive(folder.read("clean.pid"))]).toEqual(["cancelled", false]);
});

Deno.test("--clean runs nothing, and names the runs whose clean-up it leaves undone", async () => {
  await using world = await worldWith({ "START.sh": HANGS });
  const run = await world.steps.start("flow");
  await until(() => world.folder.read("pid"));
  await world.restart({ clean: true });
  expect(world.logged.find(({ event }) => event === "run_abandoned")).toMatchObject({
    level: "warn",
    message: expect.stringMatching(`${run.id} .*clean-up`),
  });
  expect(world.folder.has("cleaned")).toBe(false);
});

Deno.test("a finally that names no state is refused before anything runs", async () => {
  await using world = await worldWith({ "START.sh": DONE, "workflow.yaml": "finally: CLEAM" });
  const { body } = await world.post("/runs", { workflow_id: "flow" });
  expect(body.error).toMatch(/workflow\.yaml:1: finally names "CLEAM".*CLEAN/s);
});
