import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { execute } from "../support/postgres.ts";
import { task } from "../support/steps.ts";
import { until } from "../support/until.ts";

export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;

/** Keeps its input in its task folder, prints it, and ends with it. */
export const NOTE = {
  "note/workflow.yaml": "",
  "note/START.sh": `echo "$RAYMOND_INPUT" | tee "$RAYMOND_TASK_FOLDER/note"
    echo "<result>$RAYMOND_INPUT</result>"`,
};

export const ASK = {
  "ask/workflow.yaml": "",
  "ask/START.sh": `echo '<ask next="END">Go on?</ask>'`,
  "ask/END.sh": "echo '<result>done</result>'",
};

export function filesUnder(dir) {
  return readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name)).sort();
}

export function filesHolding(dir, text) {
  return filesUnder(dir).filter((file) => readFileSync(file).includes(text))
    .map((file) => relative(dir, file));
}

export function rowsOf(file, sql) {
  const db = new DatabaseSync(file, { readOnly: true });
  try {
    return db.prepare(sql).all();
  } finally {
    db.close();
  }
}

export function rowsOfRunStore({ database, pool }, sql) {
  return database ? execute(database.url, sql) : rowsOf(pool.storeFile, sql);
}

export async function endedStateRun(api, workflowId, fields) {
  const run = await api.start(workflowId, fields);
  await run.ended();
  return run;
}

/** A step run that was cancelled, which needs no worker. */
export async function endedStepRun({ steps }, more = {}) {
  const definition = { id: "idle", body: { steps: [task("a")] } };
  await steps.post(`/definitions?project=${more.project ?? "default"}`, definition);
  const run = await steps.start("idle", more);
  await run.cancel();
  return run;
}

/** Lets time pass, and waits for the sweep that has then fallen due. */
export async function sweepAfter(world, durationMs) {
  const { timers } = world.daemon.runtime.engine.store;
  const isAhead = () =>
    timers.systemTimer.get({ kind: "upkeep", stepKey: "" })?.dueMs > world.clock.nowMs();
  await until(isAhead);
  await world.daemon.maintenance.settled();
  world.clock.advance(durationMs);
  await until(isAhead);
  await world.daemon.maintenance.settled();
}

export function traceLanded(world, traceId) {
  return until(async () => {
    world.clock.advance(100);
    return (await world.get(`/v1/api/traces/${traceId}`)).body.trace?.is_complete;
  });
}

export const statusOf = async (world, run) => (await world.get(`/v1/api/runs/${run.id}`)).status;
