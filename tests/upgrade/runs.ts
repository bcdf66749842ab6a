// The release leaves runs in every condition, and is killed. Today's build shows the same history
// and finishes them: in place, after being killed all through the upgrade, and from a backup.

import { expect } from "expect";
import { cpSync } from "node:fs";
import { serveProject } from "../fixtures/project.ts";
import { claudeEnv } from "../support/claude_cli.ts";
import { fakeClock } from "../support/fake_clock.ts";
import { createFolder } from "../support/folder.ts";
import { freePort } from "../support/free_port.ts";
import { startMockModel } from "../support/mock_model.ts";
import { createProject } from "../support/ray.ts";
import { stepsClient, task, waitFor } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { inRelease, OLD } from "./release.ts";

const HOUR_MS = 3_600_000;
const SERVE = ["--root", "."];

const scripts = (states) =>
  JSON.stringify({
    states: Object.fromEntries(
      Object.entries({ ...states, DONE: `echo "<result>done $RAYMOND_INPUT</result>"` })
        .map(([name, state]) => [name, typeof state === "string" ? { sh: state } : state]),
    ),
  });

const FILES = {
  ".raymond/config.toml": "[raymond]\ndangerously_skip_permissions = false\n",
  "ask.yaml": scripts({ START: `echo '<ask next="DONE" timeout="9d">Well?</ask>'` }),
  "asleep.yaml": scripts({ START: `echo '<sleep for="1h" input="rested">DONE</sleep>'` }),
  "nap.yaml": scripts({ START: `echo '<sleep for="5s" input="rested">DONE</sleep>'` }),
  "wait.yaml": scripts({ START: `echo '<wait event="go" key="state">DONE</wait>'` }),
  "join.yaml": scripts({
    START: `echo '<fork>DONE</fork><fork>ASK</fork><join>DONE</join>'`,
    ASK: `echo '<ask next="DONE">Well?</ask>'`,
  }),
  "failed.yaml": scripts({ START: `[ -e mended ] && echo '<goto input="mended">DONE</goto>'` }),
  "paused.yaml": scripts({
    START: `echo '<fork next="ASK">ONCE</fork>'`,
    ONCE: {
      effect: "at_most_once",
      sh: `[ -e mended ] || kill -9 $$; echo '<result></result>'`,
    },
    ASK: `echo '<ask next="DONE">Well?</ask>'`,
  }),
  "turn.yaml": scripts({ START: { prompt: "Remember the tulip." }, THINK: { prompt: "Think." } }),
};

const DEFINITIONS = {
  one: { steps: [task("work")], output: "${steps.work.output}" },
  waits: { steps: [waitFor("go", { key: "step", timeout_ms: 9 * HOUR_MS }), task("work")] },
  sleeps: { steps: [{ id: "nap", kind: "sleep", ms: HOUR_MS }] },
  fans: {
    steps: [{ id: "each", kind: "foreach", over: "input", concurrency: 1, body: task("t") }],
  },
  loops: { steps: [{ id: "again", kind: "loop", max_iterations: 3, body: task("t") }] },
  calls: { steps: [{ id: "child", kind: "subworkflow", definition: "ask.yaml" }] },
};

function createProjectWithWorkflows(env) {
  const project = createProject(FILES, env);
  cpSync(inRelease("examples/review-document"), project.path("files"), { recursive: true });
  return project;
}

/** Until `release`, it never answers the second turn. Then it says whether it saw the first. */
function startModel() {
  const state = { hangs: true, hung: 0 };
  const model = startMockModel(async ({ lastUserText, userTexts }) => {
    if (lastUserText.includes("tulip")) return "<goto>THINK</goto>";
    if (state.hangs) return state.hung++, { hang: true };
    return `<result>${userTexts.join().includes("tulip") ? "remembered" : "forgot"}</result>`;
  });
  return Object.assign(model, { state });
}

async function leaveCommandLineRuns(project, model) {
  const start = (id) => project.spawn([`${id}.yaml`, "--workflow-id", id, "--on-ask=pause"], OLD);
  for (const [id, code] of Object.entries({ ask: 2, join: 2, paused: 2, failed: 1 })) {
    expect(await start(id).ended).toMatchObject({ code });
  }
  const napping = start("nap");
  await until(() => /DONE/.test(napping.stdout + napping.stderr));
  await napping.kill("SIGKILL");
  const thinking = start("turn");
  await until(() => model.state.hung === 1);
  await thinking.kill("SIGKILL");
}

async function finishCommandLineRuns(project) {
  const resume = async (id, ...flags) => {
    const { code, stdout, stderr } = await project.ray("--resume", id, "--on-ask=pause", ...flags);
    expect(code === 0 || `${id}: ${stderr}`).toBe(true);
    return stdout;
  };
  expect(await resume("ask", "--input", "yes")).toContain("done yes");
  expect(await resume("join", "--input", "yes")).toContain("done yes");
  expect((await project.ray("--resume", "paused", "--input", "yes")).stderr).toContain("--force");
  expect(await resume("paused", "--force")).toContain("done yes");
  expect(await resume("failed")).toContain("done mended");
  expect(await resume("nap")).toContain("done rested");
  expect(await resume("turn")).toContain("remembered");
}

/** Gives each run's id by the name of its condition, and the id of the lease that is out. */
async function leaveDaemonRuns(daemon, model) {
  const steps = stepsClient(daemon);
  const ids = {};
  const start = async (name, workflow, input) => {
    const run = await steps.start(workflow, { input, correlation: { user_id: name } });
    ids[name] = run.id;
    return Object.assign(run, { lease: () => steps.lease({ run_id: run.id }) });
  };
  for (const [id, body] of Object.entries(DEFINITIONS)) await steps.define(id, body);

  const events = {
    "files": "agent_ask_started",
    "join.yaml": "agent_ask_started",
    "paused.yaml": "agent_paused",
    "asleep.yaml": "agent_resting",
    "wait.yaml": "agent_resting",
    "failed.yaml": "workflow_failed",
  };
  for (const [id, event] of Object.entries(events)) {
    await daemon.run((await start(id.replace(".yaml", ""), id)).id).event(event);
  }
  const answered = daemon.run((await start("answered", "ask.yaml")).id);
  await (await answered.nextAsk()).answer("yes");
  await answered.ended();
  await start("turn", "turn.yaml");
  await until(() => model.state.hung === 2);

  const usage = { model: "gpt-4o", input_tokens: 900, output_tokens: 60 };
  const succeeded = await start("succeeded", "one");
  await (await succeeded.lease()).complete("done", { usage });
  await (await (await start("fatal", "one")).lease()).fail("fatal");
  await (await start("cancelled", "one")).cancel();
  for (const id of ["fans", "loops"]) {
    await (await (await start(id, id, [1, 2])).lease()).complete(1);
  }
  for (const id of ["waits", "sleeps", "calls", "one"]) await start(id, id);
  const score = { trace_id: succeeded.first.trace_id, scorer_id: "helpful", value: 1 };
  await until(async () => (await steps.get("/traces")).body.traces.length === 17);
  expect(await steps.post("/scores", score)).toMatchObject({ status: 200 });
  const lease = await (await start("leased", "one")).lease();
  await lease.start();
  return { ids, leaseId: lease.lease_id };
}

/** What the release answers, by path. Of the runs that move by themselves, only the journal. */
async function readHistory(daemon, { turn, leased, ...ids }) {
  const paths = ["/v1/api/definitions", "/v1/api/scores", "/v1/api/audit?action=cancel_run"];
  paths.push("/workflows", ...[turn, leased].map((id) => `/v1/api/runs/${id}/events`));
  for (const id of Object.values(ids)) {
    const { run } = (await daemon.get(`/v1/api/runs/${id}`)).body;
    paths.push(`/v1/api/runs/${id}`, `/v1/api/runs/${id}/events`);
    paths.push(`/v1/api/traces/${run.trace_id}?include=scores`);
    if (run.form !== "state") continue;
    paths.push(...["", "/pending-asks", "/resolved-inputs"].map((end) => `/runs/${id}${end}`));
  }
  const history = {};
  for (const path of paths) {
    const { status, body } = await daemon.get(path);
    expect({ path, status }).toEqual({ path, status: 200 });
    history[path] = body;
  }
  return history;
}

/** Today's replies may have more fields, and more items at a list's end. */
function differences(old, now, path) {
  if (typeof old === "object" && old !== null) {
    return Object.keys(old).flatMap((key) => differences(old[key], now?.[key], `${path}.${key}`));
  }
  return old === now ? [] : [`${path}: ${JSON.stringify(old)} became ${JSON.stringify(now)}`];
}

/** Time passes, a restore may trace a span again, and the changelog tells of a sleep's key. */
const EXPECTED = /\.(elapsed_seconds|received_at): |timers\.\d+\.step_key: .*\/sleep"$/;

async function expectHistory(daemon, history) {
  const found = [];
  for (const [path, old] of Object.entries(history)) {
    found.push(...differences(old, (await daemon.get(path)).body, path));
  }
  expect(found.filter((line) => !EXPECTED.test(line))).toEqual([]);
}

async function finishDaemonRuns(project, daemon, { ids, leaseId }) {
  const steps = stepsClient(daemon);
  const runOf = (name) => steps.run({ run_id: ids[name] });
  await steps.post(`/steps/${leaseId}/complete`, { output: "by the old lease" });
  const ask = await daemon.run(ids.files).nextAsk();
  expect((await daemon.get(`${ask.path}/files/draft.txt`)).body).toContain("Our ofice");
  const form = new FormData();
  form.set("corrected.txt", new File(["Our office"], "mine.txt"));
  expect(await daemon.post(ask.path, form)).toMatchObject({ status: 200 });
  for (const name of ["failed", "paused", "fatal", "cancelled"]) {
    expect(await steps.post(`${runOf(name).path}/retry`, { force: true }))
      .toMatchObject({ status: 200 });
  }
  for (const key of ["state", "step"]) await steps.publish({ key, payload: "went" });
  await until(async () => {
    for (const lease of await steps.claim()) await lease.complete("done");
    for (const { run_id, ask_id } of (await steps.get("/asks")).body.asks) {
      await daemon.post(`/runs/${run_id}/asks/${ask_id}`, { response: "yes" });
    }
    return (await steps.get("/runs?status=running")).body.runs.length === 2;
  });
  await daemon.process.kill("SIGTERM");

  // The two that sleep need another clock.
  await using world = await serveProject(project.dir, fakeClock(Date.now() + 2 * HOUR_MS));
  const outputs = {};
  for (const [name, id] of Object.entries(ids)) {
    const { status, output } = await world.steps.run({ run_id: id }).ended();
    expect({ name, status }).toEqual({ name, status: "succeeded" });
    outputs[name] = output;
  }
  expect(outputs).toMatchObject({
    files: expect.stringContaining("+Our office"),
    join: expect.stringContaining("done yes"),
    paused: "done yes",
    asleep: "done rested",
    wait: "done went",
    failed: "done mended",
    turn: "remembered",
    leased: "by the old lease",
  });
}

/** Each kill comes a little later after the upgrade's announcement, until none is announced. */
async function killThroughUpgrade(project, args) {
  for (let kills = 0;; kills++) {
    const process = project.spawn(args);
    await until(() => /Upgrading|Serving/.test(process.stderr) || process.code !== undefined);
    const isUpgrading = process.stderr.includes("Upgrading");
    if (isUpgrading) await new Promise((resolve) => setTimeout(resolve, 1.4 ** kills));
    await process.kill("SIGKILL");
    if (!isUpgrading) return kills;
  }
}

Deno.test("today's build finishes what the release left", async (t) => {
  using home = createFolder();
  await using model = startModel();
  const env = await claudeEnv(model, home.dir);
  await using project = createProjectWithWorkflows(env);
  await leaveCommandLineRuns(project, model);
  const old = await project.serve(SERVE, OLD);
  const left = await leaveDaemonRuns(old, model);
  const history = await readHistory(old, left.ids);
  expect(await project.spawn(["backup", home.path("backup")], OLD).ended).toMatchObject({
    code: 0,
  });

  await t.step("it does not upgrade under a running daemon", async () => {
    expect((await project.ray("backup", home.path("early"))).stderr).toContain(
      "Stop the older ray",
    );
  });
  await old.process.kill("SIGKILL");
  project.write({ mended: "" });

  await t.step("the daemon's pool, killed all through its upgrade", async () => {
    const kills = await killThroughUpgrade(project, ["serve", "--port", `${freePort()}`, ...SERVE]);
    console.log(`${kills} kills`);
    expect(kills).toBeGreaterThan(1);
    model.state.hangs = false;
    const daemon = await project.serve(SERVE);
    await expectHistory(daemon, history);
    await finishDaemonRuns(project, daemon, left);
  });

  await t.step("the command line's pool, likewise", async () => {
    expect(await killThroughUpgrade(project, ["--list"])).toBeGreaterThan(1);
    await finishCommandLineRuns(project);
  });

  await t.step("the backup, in another folder", async () => {
    await using other = createProjectWithWorkflows(env);
    other.write({ mended: "" });
    expect(await other.ray("restore", home.path("backup"))).toMatchObject({ code: 0 });
    const daemon = await other.serve(SERVE);
    const moved = JSON.stringify(history).replaceAll(
      `"folder":"${project.dir}`,
      `"folder":"${other.dir}`,
    );
    await expectHistory(daemon, JSON.parse(moved));
    await finishDaemonRuns(other, daemon, left);
  });
});

Deno.test("the first command may resume a run whose workflow is outside the project", async () => {
  using outside = createFolder({ "failed.yaml": FILES["failed.yaml"] });
  await using project = createProject();
  await project.spawn([outside.path("failed.yaml"), "--workflow-id", "job"], OLD).ended;
  project.write({ mended: "" });
  expect((await project.ray("--resume", "job")).stdout).toBe("done mended\n");
});

Deno.test("the release goes on from the copies that an upgrade leaves", async () => {
  await using project = createProject(FILES);
  const old = await project.serve(SERVE, OLD);
  const run = await old.start("ask.yaml");
  await run.nextAsk();
  await old.process.kill("SIGKILL");
  await (await project.serve(SERVE)).process.kill("SIGKILL");
  await expect(project.serve(SERVE, OLD)).rejects.toThrow("newer ray");

  const goBack =
    `for db in ray.db ray.runs.db; do rm -f $db{,-wal,-shm}; mv $db{.before-upgrade,}; done`;
  await project.spawn(["-c", goBack], { program: "bash", cwd: ".raymond/serve-state" }).ended;
  const again = (await project.serve(SERVE, OLD)).run(run.id);
  await (await again.nextAsk()).answer("yes");
  expect((await again.ended()).result).toBe("done yes");
});
