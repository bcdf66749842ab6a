import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { maintenanceOptions } from "../../cli/commands/serve_flags.ts";
import { daemonPool } from "../../cli/project/daemon_pool.ts";
import { sha256 } from "../../core/base/ids.ts";
import { backUp, readContents } from "../../core/maintenance/backup.ts";
import { restore } from "../../core/maintenance/restore.ts";
import { openTraceStore } from "../../core/store/traces/store.ts";
import { MAX_ANONYMOUS_REFUSALS } from "../../core/traces/audit_log.ts";
import { actionOf } from "../../server/audit.ts";
import { createFolder } from "../support/folder.ts";
import { httpClient } from "../support/http.ts";
import { sqliteTest } from "../support/postgres.ts";
import { createStepsWorld, stepsClient, task, waitFor } from "../support/steps.ts";
import { ASK, DAY, endedStepRun, HOUR, rowsOf, sweepAfter } from "./support.ts";

const auditOf = async (api, query = "") => (await api.get(`/v1/api/audit${query}`)).body;
const actionsOf = async (api, query) => (await auditOf(api, query)).map(({ action }) => action);

Deno.test("the audit log is a bare list, newest first, that can be narrowed", async () => {
  await using world = await createStepsWorld();
  const run = await endedStepRun(world);
  world.clock.advance(HOUR);
  await run.read();
  await world.steps.get("/runs");
  await world.steps.get("/runs?project=other");

  expect((await auditOf(world)).at(-2)).toEqual({
    audit_id: expect.any(String),
    timestamp: "2027-01-04T09:00:00.000Z",
    principal: "anonymous",
    by: "owner",
    subject: "",
    action: "cancel_run",
    project: "default",
    resource: run.id,
    result: "allowed",
  });
  expect(await actionsOf(world)).toEqual(["list_runs", "get_run", "cancel_run", "start_run"]);
  expect(await actionsOf(world, "?limit=1")).toEqual(["list_runs"]);
  expect(await actionsOf(world, "?action=get_run")).toEqual(["get_run"]);
  expect(await actionsOf(world, "?project=other")).toEqual(["list_runs"]);
  expect(await actionsOf(world, "?to=2027-01-04T09:30:00Z")).toEqual(["cancel_run", "start_run"]);
  expect(await actionsOf(world, "?from=2027-01-04T09:30:00Z")).toHaveLength(2);
  expect((await world.get("/v1/api/audit?from=yesterday")).body.field).toBe("from");
});

Deno.test("workers, bad requests and misses leave no row", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([task("a"), waitFor("w")]);
  await (await world.steps.lease()).complete(1);
  expect((await run.signal({ event: "go" })).status).toBe(200);
  await world.steps.publish();
  await world.steps.get("/runs?status=sleepy");
  await world.steps.get("/runs/nothing");
  const acts = ["publish_event", "signal_run", "start_run"];
  expect(await actionsOf(world)).toEqual(acts);

  await world.steps.get(`${run.path}/cause?step=a`);
  await Array.fromAsync(
    await world.frames(`/v1/api${run.path}/events`, { accept: "text/event-stream" }),
  );
  expect(await actionsOf(world)).toEqual(["list_run_events", "get_step_cause", ...acts]);
});

Deno.test("Raymond's routes are audited, and so is an answer by signal", async () => {
  await using world = await createStepsWorld({}, ASK);
  const [first, second] = [await world.start("ask"), await world.start("ask")];
  await (await first.nextAsk()).answer("yes");
  const { ask_id: event } = await second.nextAsk();
  await world.post(`/v1/api/runs/${second.id}/signal`, { event, payload: "yes" });
  await first.events();
  await world.get("/runs");
  await world.call("DELETE", first.path);

  const rows = (await auditOf(world, "?limit=1000")).filter(({ action }) => action !== "get_run");
  expect(rows.map(({ action, resource }) => [action, resource])).toEqual([
    ["delete_run", first.id],
    ["list_runs", undefined],
    ["list_run_events", first.id],
    ["answer_ask", second.id],
    ["answer_ask", first.id],
    ["start_run", second.id],
    ["start_run", first.id],
  ]);
});

Deno.test("a route is audited by the shape of its path", () => {
  const expected = {
    "POST /runs/:id/retry": "retry_run",
    "POST /v1/api/runs/:run/retry": "retry_run",
    "POST /v1/api/runs/:run/fork": "fork_run",
    "POST /v1/api/runs/:run/move": "move_run",
    "GET /runs/:id/asks/:askId/files/:path{.+}": "get_run",
    "GET /v1/api/runs/:run/graph": "get_run",
    "GET /v1/api/asks": "list_runs",
    "GET /v1/api/run-summaries": "list_runs",
    "GET /v1/api/changes": "list_runs",
    "GET /v1/api/traces/:id": "get_trace",
    "POST /v1/api/runs": "start_run",
    "POST /v1/api/steps/claim": undefined,
  };
  for (const [route, action] of Object.entries(expected)) {
    const [method, path] = route.split(" ");
    expect([route, actionOf({ method, path })]).toEqual([route, action]);
  }
});

Deno.test("a refusal names the key, and is filed under the run's project", async () => {
  const keys = [
    { key: "boss", scopes: ["admin"] },
    { key: "outsider", scopes: ["read"], projects: ["other"] },
  ];
  await using world = await createStepsWorld({ keys });
  const as = (key) => httpClient(() => world.url, { authorization: `Bearer ${key}` });
  const run = await endedStepRun({ steps: stepsClient(as("boss")) }, { project: "shop" });
  await as("outsider").get(`/v1/api${run.path}`);
  await world.get(`/v1/api${run.path}`);
  await world.get("/v1/api/runs/nothing");
  await as("outsider").get("/v1/api/runs");

  const seen = async (project) =>
    (await auditOf(as("boss"), `?project=${project}`)).map((row) => [row.principal, row.result]);
  const outsider = sha256("outsider").slice(0, 12);
  expect(await seen("shop")).toEqual([
    ["anonymous", "refused"],
    [outsider, "refused"],
    [sha256("boss").slice(0, 12), "allowed"],
    [sha256("boss").slice(0, 12), "allowed"],
  ]);
  expect(await seen("default")).toEqual([["anonymous", "refused"]]);
  expect(await seen("other")).toEqual([[outsider, "allowed"]]);
  expect((await as("outsider").get("/v1/api/audit")).status).toBe(403);
});

sqliteTest("strangers' refusals push out only each other", async () => {
  await using world = await createStepsWorld();
  await world.steps.get("/runs");
  const refusal = { principal: "anonymous", action: "get_run", project: "x", result: "refused" };
  await Promise.all(Array.from(
    { length: MAX_ANONYMOUS_REFUSALS + 5 },
    (_, index) => world.daemon.tracing.audit.write({ ...refusal, resource: `run${index}` }),
  ));

  const kept = rowsOf(world.pool.traceFile, "SELECT resource FROM audit ORDER BY audit_id");
  expect(kept).toHaveLength(MAX_ANONYMOUS_REFUSALS + 1);
  expect(kept.slice(0, 2).map(({ resource }) => resource)).toEqual([null, "run5"]);
});

sqliteTest("an audit log that cannot be written fails no request", async () => {
  await using world = await createStepsWorld();
  await world.steps.get("/runs");
  const other = new DatabaseSync(world.pool.traceFile);
  other.exec("BEGIN IMMEDIATE");
  expect((await world.steps.get("/runs")).status).toBe(200);
  expect((await world.steps.get("/runs")).status).toBe(200);
  other.close();
  expect(world.logged.filter(({ message }) => message.includes("unaudited"))).toHaveLength(1);
  await world.steps.get("/runs");
  expect(await auditOf(world)).toHaveLength(2);
});

Deno.test("the row of a start, a signal or an event outlasts a crash, and comes once", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([waitFor("w")]);
  await run.signal({ event: "go" });
  await world.steps.publish();
  // A backup has what a crash would leave. The start's row is in both stores, as amid its move.
  const { store } = world.daemon;
  const [start] = store.pendingAudit.oldest.all({ limit: 1 });
  using saved = createFolder();
  await backUp(world.pool, world.folder.dir, saved.path("copy"), 0);
  {
    using traces = openTraceStore(saved.path("copy/ray.db"), { isCopy: true });
    await traces.transact(() => traces.audit.insert.run(start));
  }
  const pool = daemonPool({ homeDir: saved.path(".raymond") });
  await restore(pool, saved.path("copy"), readContents(saved.path("copy")));

  await using after = await createStepsWorld({ pool });
  expect(await actionsOf(after)).toEqual(["publish_event", "signal_run", "start_run"]);
});

Deno.test("the audit log loses its old rows when it has a retention of its own", async () => {
  const maintenance = maintenanceOptions({}, { "audit-retention-days": 30 });
  await using world = await createStepsWorld({ maintenance });
  const row = { principal: "anonymous", action: "get_run", project: "default" };
  await Promise.all(Array.from(
    { length: 1200 },
    (_, index) =>
      world.daemon.tracing.audit.write({ ...row, result: index % 9 ? "allowed" : "refused" }),
  ));
  await sweepAfter(world, 20 * DAY);
  await world.steps.get("/runs");
  expect(await auditOf(world)).toHaveLength(100);
  await sweepAfter(world, 20 * DAY);
  expect(await actionsOf(world)).toEqual(["list_runs"]);
});
