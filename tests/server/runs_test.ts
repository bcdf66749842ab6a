import { expect } from "expect";
import { isAlive, until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

const DONE = "echo '<result>done</result>'";

Deno.test("discovery lists what has a manifest, and a broken workflow hides no other", async () => {
  await using world = await createWorld({
    "b/START.sh": DONE,
    "b/workflow.yaml":
      "name: Bee\ndefault_budget: 2\nrequires_human_input: true\ninput: { mode: none }",
    "A.yml": `states: { START: { sh: "${DONE}" } }`,
    "bad.yaml": "states:\n  START: { sh: x, prompt: y }",
    "compose.yaml": "services: {}",
    "notes/README.md": "No workflow",
  });
  const { body } = await world.get("/workflows");
  expect(body.map(({ id }) => id)).toEqual(["A.yml", "b"]);
  expect((await world.get("/workflows/b")).body).toEqual({
    id: "b",
    name: "Bee",
    description: "",
    input: { mode: "none", label: "", description: "" },
    default_budget: 2,
    requires_human_input: true,
  });
  expect(world.logged.filter(({ level }) => level === "warn").map(({ message }) => message))
    .toEqual([expect.stringMatching(/bad\.yaml:2/)]);
});

Deno.test("a bad start is refused with its cause, and starts nothing", async () => {
  await using world = await createWorld({
    "needs/START.sh": DONE,
    "needs/workflow.yaml": "input: { mode: required }",
    "headless/workflow.yaml": "",
    "headless/OTHER.sh": DONE,
  });
  const refusals = [
    ["{not json", 400, "not JSON"],
    [{}, 400, "workflow_id"],
    [{ workflow_id: "needs", input: "x", budget: "5" }, 400, "budget"],
    [{ workflow_id: "needs", input: "x", environment: { BASH_ENV: "x" } }, 400, "BASH_ENV"],
    [{ workflow_id: "needs" }, 400, "requires input"],
    [{ workflow_id: "absent" }, 404, "absent"],
    [{ workflow_id: "headless" }, 422, "START"],
  ];
  for (const [request, status, cause] of refusals) {
    expect(await world.post("/runs", request))
      .toMatchObject({ status, body: { error: expect.stringContaining(cause) } });
  }
  expect((await world.get("/runs")).body).toEqual([]);
  for (const path of ["", "/output", "/pending-asks"]) {
    expect((await world.get(`/runs/absent${path}`)).status).toBe(404);
  }
});

Deno.test("runs are listed newest first, and ended ones outlast a restart unchanged", async () => {
  await using world = await createWorld({ "flow/START.sh": `echo ran >> trace; ${DONE}` });
  const first = await (await world.start("flow")).ended();
  const second = await (await world.start("flow")).ended();
  expect(first.run_id).toMatch(/^workflow_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d-\d{6}$/);
  await world.restart({ downMs: 60_000 });
  expect((await world.get("/runs")).body).toEqual([second, first]);
  expect(world.folder.lines("trace").length).toBe(2);
});

Deno.test("a cancel answers once the step and its children are dead", async () => {
  await using world = await createWorld({
    "flow/START.sh": "trap '' TERM; sleep 600 & echo $! > pid; wait",
  });
  const run = await world.start("flow");
  const pid = await until(() => world.folder.read("pid"));
  expect((await run.cancel()).body).toEqual({ run_id: run.id, status: "cancelled" });
  expect(isAlive(pid)).toBe(false);
  expect((await run.cancel()).status).toBe(409);
  expect((await run.events()).at(-1).type).toBe("workflow_cancelled");
});

Deno.test("the stream tells a run's story, and resumes after any id", async () => {
  await using world = await createWorld({
    "flow/START.sh": `echo '<print>hi</print>' >&2; ${DONE}`,
  });
  const run = await world.start("flow", { environment: { SECRET: "hush" } });
  const frames = await Array.fromAsync(await world.frames(`${run.path}/output`));
  expect(frames.map(({ data }) => data.type)).toEqual([
    "workflow_started",
    "state_started",
    "print_output",
    "script_output",
    "state_completed",
    "transition_occurred",
    "agent_terminated",
    "workflow_completed",
  ]);
  expect(frames[3].data).toMatchObject({
    AgentID: "main",
    Stdout: "<result>done</result>\n",
    ExitCode: 0,
  });
  expect(Object.keys(frames[4].data).join(" "))
    .toBe("type AgentID StateName CostUSD TotalCostUSD SessionID DurationMS InputTokens Timestamp");
  expect(JSON.stringify(frames)).not.toContain("hush");

  await world.restart();
  for (const [index, { id }] of frames.entries()) {
    const rest = await world.frames(`${run.path}/output`, { "last-event-id": id });
    expect(await Array.fromAsync(rest)).toEqual(frames.slice(index + 1));
  }
});
