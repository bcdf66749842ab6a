// Starts runs at their due times, on the engine's timers.
//
// Starting a run reads files, which no transaction can wait for. So the timer only records that a
// start is pending. The start follows with an idempotency key, so a crash in between loses nothing.

import { automation } from "../base/actor.ts";
import { rfc3339, sleep } from "../base/clock.ts";
import { explain } from "../base/errors.ts";
import { DEFAULT_PROJECT } from "../base/projects.ts";
import { startRun } from "../commands/start.ts";
import type { Core } from "../core.ts";
import { findVersion } from "../engine/definitions.ts";
import { isTransient, type Tx } from "../engine/engine.ts";
import { setTimer } from "../engine/timers.ts";
import type { Tick } from "../store/schedules.ts";
import type { SystemTimer } from "../store/timers.ts";
import { keyOf, nextDueMs, type Schedule } from "../base/schedule.ts";

/** A timer that fires this late counts as missed, as when a laptop was closed. */
const MISSED_AFTER_MS = 5 * 60_000;
const STORE_RETRY_MS = 1000;
/** As in cron, a clock set back by this much is taken as corrected, so due times fire again. */
const CORRECTION_MS = 3 * 60 * 60_000;

/** Call before the timer loop starts. */
export async function startScheduler(core: Core): Promise<void> {
  const { engine } = core.runtime;
  const schedules = new Map(core.schedules.map((schedule) => [keyOf(schedule), schedule]));
  engine.systemTimers.set("schedule", (tx, timer) => {
    const schedule = schedules.get(timer.stepKey);
    if (schedule) onTimer(tx, core, schedule, timer);
  });
  await engine.command((tx) => {
    for (const { key } of tx.store.schedules.keys.all()) {
      if (!schedules.has(key)) tx.store.schedules.delete.run({ key });
    }
    for (const [key, schedule] of schedules) {
      if (tx.store.schedules.byKey.get({ key })) continue;
      tx.store.schedules.save.run({ key });
      setNextTimer(tx, schedule);
    }
    adjustForClockChange(tx, schedules);
  });
  const stopping = new AbortController();
  const stopWatchingClock = engine.clock.onSetBack?.(() =>
    engine.commandWithRetry((tx) => adjustForClockChange(tx, schedules), stopping.signal).catch(
      engine.report,
    )
  );
  engine.topics.listen("shutdown", () => {
    stopping.abort();
    stopWatchingClock?.();
  });
  for (const [key, schedule] of schedules) {
    warnIfUnknown(core, schedule);
    // One start at a time, so that each sees whether the last is still running.
    let starting = startPending(core, schedule);
    engine.topics.listen(
      `schedule:${key}`,
      () => starting = starting.then(() => startPending(core, schedule)),
    );
  }
}

/** Only a warning, since a worker may yet register it. */
function warnIfUnknown({ registry, runtime, log }: Core, schedule: Schedule): void {
  const { workflow: id, project = DEFAULT_PROJECT } = schedule;
  if (registry.has(id) || findVersion(runtime.engine.store, project, id, undefined)) return;
  const message = `A schedule names "${id}", which no root holds and no worker has registered`;
  log({ level: "warn", event: "schedule_unknown", message, fields: { workflow_id: id } });
}

function setNextTimer(tx: Tx, schedule: Schedule): void {
  const dueMs = nextDueMs(schedule, tx.nowMs);
  if (dueMs !== undefined) setTimer(tx, { kind: "schedule", stepKey: keyOf(schedule), dueMs });
  tx.announce("schedules");
}

function recordTick(tx: Tx, key: string, tick: Tick): void {
  tx.store.schedules.recordTick.run({ ...tick, key });
  tx.announce("schedules");
}

/** A timer that was set while the clock was ahead would skip every due time until then. */
function adjustForClockChange(tx: Tx, schedules: Map<string, Schedule>): void {
  const { store, nowMs } = tx;
  for (const [key, schedule] of schedules) {
    const setMs = store.timers.systemTimer.get({ kind: "schedule", stepKey: key })?.dueMs ??
      Infinity;
    if ((nextDueMs(schedule, nowMs) ?? Infinity) < setMs) setNextTimer(tx, schedule);
    const row = store.schedules.byKey.one({ key });
    if ((row.lastMs ?? 0) < nowMs + CORRECTION_MS) continue;
    store.schedules.noteClockCorrection.run();
    store.schedules.save.run({ key, lastRunId: row.lastRunId });
  }
}

function onTimer(
  tx: Tx,
  { startedMs }: Pick<Core, "startedMs">,
  schedule: Schedule,
  { stepKey: key, dueMs }: SystemTimer,
): void {
  setNextTimer(tx, schedule);
  const isMissed = dueMs < startedMs || tx.nowMs - dueMs > MISSED_AFTER_MS;
  if (isMissed && !schedule.catch_up) return recordTick(tx, key, { dueMs, outcome: "missed" });
  const row = tx.store.schedules.byKey.one({ key });
  tx.store.schedules.save.run({ ...row, owedMs: dueMs });
  tx.announce(`schedule:${key}`);
}

async function startPending(core: Core, schedule: Schedule): Promise<void> {
  const { engine } = core.runtime;
  while (!core.shutdown.isClosing) {
    try {
      const row = engine.store.schedules.byKey.one({ key: keyOf(schedule) });
      if (row.owedMs === undefined) return;
      const { runId, ...tick } = await startOrSkip(core, schedule, row.owedMs, row.lastRunId);
      const last = runId ? { lastMs: row.owedMs, lastRunId: runId } : {};
      return await engine.command((tx) => {
        const { schedules } = tx.store;
        recordTick(tx, row.key, tick);
        // Another time may have fallen due meanwhile.
        const { owedMs } = schedules.byKey.one(row);
        schedules.save.run({ ...row, ...last, owedMs: owedMs === row.owedMs ? undefined : owedMs });
      });
    } catch (error) {
      if (!isTransient(error)) return engine.report(error);
      await sleep(engine.clock, STORE_RETRY_MS);
    }
  }
}

async function startOrSkip(
  core: Core,
  schedule: Schedule,
  dueMs: number,
  lastRunId = "",
): Promise<Tick & { runId?: string }> {
  const { workflow, project = DEFAULT_PROJECT, input, overlap } = schedule;
  const log = (level: "warn" | "error", event: string, why: string) =>
    core.log({
      level,
      event,
      message: `${workflow}, due at ${rfc3339(dueMs)}, ${why}`,
      fields: { workflow_id: workflow },
    });
  if (
    overlap !== "allow" &&
    core.runtime.engine.store.runs.byId.get({ id: lastRunId })?.status === "running"
  ) {
    log("warn", "schedule_skipped", `is skipped: ${lastRunId} is still running`);
    return { dueMs, outcome: "skipped" };
  }
  try {
    const corrections = core.store.schedules.clockCorrections.one().count;
    const idempotencyKey = ["schedule", keyOf(schedule), rfc3339(dueMs), corrections]
      .filter(Boolean).join(":");
    const { run } = await startRun(core, {
      by: automation("schedule", workflow),
      project,
      definitionId: workflow,
      input,
      idempotencyKey,
    });
    return { dueMs, outcome: "started", runId: run.id };
  } catch (error) {
    if (isTransient(error)) throw error;
    log("error", "schedule_failed", `cannot start: ${explain(error)}`);
    return { dueMs, outcome: "failed", error: explain(error) };
  }
}
