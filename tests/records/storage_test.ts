import { expect } from "expect";
import { createFolder } from "../support/folder.ts";
import { sqliteTest } from "../support/postgres.ts";
import { createProject } from "../support/ray.ts";
import { stepsClient } from "../support/steps.ts";
import { endedStepRun, filesHolding, rowsOf } from "./support.ts";

sqliteTest("the run store lies beside --data, unless --runs-data names it", async () => {
  await using project = createProject();
  using disk = createFolder();
  const data = ["--data", disk.path("a/obs.sqlite")];
  const beside = await project.serve(data);
  await endedStepRun({ steps: stepsClient(beside) }, { correlation: { user_id: "user-4417" } });
  expect(rowsOf(disk.path("a/obs.runs.sqlite"), "SELECT id FROM runs")).toHaveLength(1);
  expect((await beside.call("DELETE", "/v1/api/subjects/user-4417")).body.note).toBeUndefined();
  expect(filesHolding(disk.dir, "user-4417")).toEqual([]);
  await beside.process.kill("SIGTERM");

  const apart = await project.serve([...data, "--runs-data", disk.path("b/runs.db")]);
  await endedStepRun({ steps: stepsClient(apart) });
  expect(rowsOf(disk.path("b/runs.db"), "SELECT id FROM runs")).toHaveLength(1);
  expect(project.has(".raymond/serve-state/ray.runs.db")).toBe(false);
});

sqliteTest("with --runs-data off, runs are 503 and traces still work", async () => {
  await using project = createProject();
  const daemon = await project.serve(["--runs-data", "off"]);
  const routes = ["GET /runs", "DELETE /runs/x", "GET /v1/api/runs/x", "POST /v1/api/steps/claim"];
  for (const route of routes) expect((await daemon.call(...route.split(" "))).status).toBe(503);

  const span = {
    trace_id: "a".repeat(32),
    span_id: "b".repeat(16),
    name: "chat",
    kind: "generic",
    status: "ok",
    start_time: "2027-01-04T09:00:00Z",
    correlation: { user_id: "user-4417" },
  };
  expect((await daemon.post("/v1/ingest", { spans: [span] })).body.accepted).toBe(1);
  const { body } = await daemon.call("DELETE", "/v1/api/subjects/user-4417");
  expect(body).toMatchObject({ traces: 1, spans: 1, deleted: 2 });
  expect(Object.keys(body).filter((name) => name.startsWith("runs_"))).toEqual([]);

  await daemon.post("/v1/ingest", { spans: [{ ...span, start_time: "2020-01-01T00:00:00Z" }] });
  await daemon.process.kill("SIGTERM");
  expect((await project.ray("prune", "--older-than", "1d", "--runs-data", "off")).stdout)
    .toContain("1 of its traces");
  expect(project.has(".raymond/serve-state/ray.runs.db")).toBe(false);
});

Deno.test("a retention of 0 days stops start-up", async () => {
  await using project = createProject();
  expect(await project.ray("serve", "--retention-days", "0"))
    .toMatchObject({ code: 1, stderr: expect.stringContaining("from 1 to 36500") });
});
