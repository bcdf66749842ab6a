import { chmodSync, readFileSync, symlinkSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { checkOutbox } from "../../core/maintenance/doctor/stores.ts";
import { createFolder } from "../support/folder.ts";
import { sqliteTest } from "../support/postgres.ts";
import { createProject } from "../support/ray.ts";
import { createStepsWorld, stepsClient, task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { endedStepRun, HOUR } from "./support.ts";

async function doctor(project, args = [], options = {}) {
  const { code, stdout } = await project.spawn(["doctor", "--json", ...args], options).ended;
  const { status, groups } = JSON.parse(stdout);
  for (const finding of groups.flatMap(({ findings }) => findings)) {
    if (["warn", "fault"].includes(finding.status)) expect(finding.fix).toMatch(/\w/);
  }
  return { code, status, ...Object.fromEntries(groups.map((group) => [group.name, group])) };
}

const said = ({ findings }) => findings.map(({ message }) => message).join("\n");

sqliteTest("an empty project gets a warning, and is left empty", async () => {
  await using project = createProject();
  expect(await doctor(project)).toMatchObject({ code: 0, status: "warn", bash: { status: "ok" } });
  expect((await project.ray("doctor")).stdout)
    .toMatch(/^runs +warn +No definition is stored.*\n +Fix: Name a folder/m);
  expect((await doctor(project, ["--runs-data", "off"])).runs.status).toBe("skipped");
  expect(project.has(".raymond")).toBe(false);
});

sqliteTest("it counts with or without a daemon, and faults a store it cannot read", async () => {
  await using project = createProject();
  const daemon = await project.serve();
  await stepsClient(daemon).begin([task("a")]);
  const healthy = await doctor(project);
  expect(healthy).toMatchObject({ code: 0, status: "ok", traces: { status: "ok" } });
  expect(healthy.runs.findings[1].counts).toEqual({ definition_versions: 1, running_runs: 1 });

  await daemon.process.kill("SIGTERM");
  const store = project.path(".raymond/serve-state/ray.runs.db");
  const bytes = readFileSync(store);
  chmodSync(store, 0o644);
  const stopped = await doctor(project);
  expect(said(stopped.runs)).toContain("No daemon is running");
  expect(said(stopped.permissions)).toContain("Other users may open");
  expect(readFileSync(store).equals(bytes)).toBe(true);

  project.write({ ".raymond/serve-state/ray.runs.db": bytes.fill(7, 8192, 40_000) });
  const traces = new DatabaseSync(project.path(".raymond/serve-state/ray.db"));
  traces.exec("PRAGMA user_version = 99");
  traces.close();
  const broken = await doctor(project);
  expect(broken).toMatchObject({ code: 2, runs: { status: "fault" }, traces: { status: "fault" } });
  expect(said(broken.traces)).toContain("newer ray");
});

Deno.test("it warns of a webhook that has no secret", async () => {
  await using project = createProject({
    ".raymond/config.toml": '[[webhook]]\nname = "in"\nverify = "github"\nworkflow = "w"',
  });
  expect(said((await doctor(project)).config)).toContain('webhook "in" is missing');
  const env = { RAY_WEBHOOK_IN: "secret" };
  expect((await doctor(project, [], { env })).config.status).toBe("ok");
});

sqliteTest("it and the daemon warn of a limit's entry that matches no workflow", async () => {
  await using project = createProject({
    "flows/gate.yaml": "states: { START: { sh: echo '<result>ok</result>' } }",
    ".raymond/config.toml": `[raymond.serve]
root = "flows"
[limit.team]
runs = 1
workflows = ["gate", "*.yaml", "refund"]`,
  });
  const daemon = await project.serve();
  await until(() => daemon.process.stderr.includes('lists "refund", which matches no workflow'));
  expect(daemon.process.stderr).toContain('matches no workflow. Did you mean "gate.yaml"?');
  await stepsClient(daemon).define("refund", [task("a")]);
  expect((await doctor(project)).limits.findings).toEqual([{
    status: "warn",
    message: '[limit.team] lists "gate", which matches no workflow',
    fix: 'Did you mean "gate.yaml"?',
  }]);
});

Deno.test("it finds broken workflows, missing agents and a bad config", async () => {
  using flows = createFolder({
    "talk/workflow.yaml": "",
    "talk/START.md": "Say <result>hello</result>",
    "other/workflow.yaml": "backend: pi",
    "other/REVIEW.md": "---\nbackend: codex\n---\nReview",
    "other/START.md": "Go <goto>NOWHERE</goto>",
    "torn/workflow.yaml": "name: [",
    "bin/pi": "#!/bin/sh",
  });
  await using project = createProject({ ".raymond/config.toml": "[raymond]\nbudget = 'lots'" });
  for (const name of ["bash", "dirname", "readlink"]) {
    const { stdout } = new Deno.Command("bash", { args: ["-c", `type -P ${name}`] }).outputSync();
    symlinkSync(new TextDecoder().decode(stdout).trim(), flows.path(`bin/${name}`));
  }
  await project.ray("--version");

  const found = await doctor(project, ["--root", flows.dir], { env: { PATH: flows.path("bin") } });
  expect(found).toMatchObject({ code: 2, config: { status: "fault" }, runs: { status: "ok" } });
  expect(said(found.workflows)).toMatch(/torn is broken[^]*other is broken.*NOWHERE/);
  expect(said(found.agents)).toContain("claude is not on PATH, and the prompts of talk need it");
  expect(said(found.agents)).toContain(`pi is ${flows.path("bin/pi")}`);
  expect(said(found.agents)).toContain(
    "codex-acp is not on PATH, and the prompts of other need it",
  );
  expect(said(found.agents).includes("is root")).toBe(Deno.uid() === 0);
});

sqliteTest("it tells of spans that a locked trace store keeps waiting", async () => {
  await using world = await createStepsWorld();
  await world.get("/readyz");
  const other = new DatabaseSync(world.pool.traceFile);
  other.exec("BEGIN IMMEDIATE");
  await endedStepRun(world);
  expect([...checkOutbox(world.pool, world.clock.nowMs() + HOUR)])
    .toMatchObject([{ status: "warn", fix: expect.stringContaining("not locked") }]);
  other.close();
});
