import type { Timer } from "../store/timers.ts";
import { endMoreItems, endRun } from "./endings.ts";
import { type Engine, isTransient, STORE_RETRY_MS, type Tx } from "./engine.ts";
import { sweepEvents } from "./events.ts";
import { tellForm } from "./form.ts";
import { leaseTimerFired } from "./leases.ts";
import { admitWaiters } from "./limits/queues.ts";
import { announceReadyWork } from "./queue.ts";
import { expire, wake } from "./waits.ts";

const SWEEP_SIZE = 256;
const POSTPONE_MS = 30_000;

/** Sets the step's timer of that kind, or moves it. */
export function setTimer(tx: Tx, timer: Timer): void {
  tx.store.timers.set.run(timer);
  tx.announce("timers");
}

/** For a form with more to do than fits one command. It is told `continued` in a later one. */
export function continueLater(tx: Tx, runId: string): void {
  setTimer(tx, { runId, stepKey: "", kind: "continue", dueMs: tx.nowMs });
}

/** The one timer loop. It sleeps until the earliest timer is due, or a commit sets another. */
export function startTimerLoop(engine: Engine): AsyncDisposable {
  const { store, clock, config, outages, onlyRunId: runId } = engine;
  let alarm: { atMs: number; cancel(): void } | undefined;
  let sweeping: Promise<void> | undefined;
  let notBeforeMs = 0;
  let stopped = false;
  let stopWatching: (() => void) | undefined;

  function earliest(limit: number): { id: number; dueMs: number }[] {
    return runId === undefined
      ? store.timers.earliest.all({ limit })
      : store.timers.earliestOfRun.all({ runId, limit });
  }

  function arm(): void {
    if (stopped || sweeping) return;
    const [next] = earliest(1);
    // Only leases are extended after a suspension, and a live one has a timer within one TTL.
    watchForSuspension(next !== undefined && next.dueMs <= clock.nowMs() + config.leaseTtlMs);
    if (!next || (alarm && alarm.atMs <= next.dueMs)) return;
    alarm?.cancel();
    const atMs = Math.max(next.dueMs, Math.min(notBeforeMs, clock.nowMs() + STORE_RETRY_MS));
    alarm = { atMs, cancel: clock.alarm(atMs, fireDue) };
  }

  function watchForSuspension(isNeeded: boolean): void {
    if (isNeeded) {
      stopWatching ??= clock.onSuspension?.((ms) => outages.noteSuspension(ms, clock.nowMs()));
    } else {
      stopWatching?.();
      stopWatching = undefined;
    }
  }

  function fireDue(): void {
    alarm = undefined;
    const due = earliest(SWEEP_SIZE).filter(({ dueMs }) => dueMs <= clock.nowMs());
    sweeping = Promise.all(due.map(({ id }) => fireOrPostpone(id))).then(() => {
      sweeping = undefined;
      arm();
    });
  }

  /** A timer that throws must not keep the others waiting. */
  async function fireOrPostpone(id: number): Promise<void> {
    try {
      await engine.command((tx) => fire(tx, id, engine.systemTimers)).catch((error: unknown) => {
        if (isTransient(error)) throw error;
        engine.report(error);
        return engine.command((tx) =>
          tx.store.timers.postpone.run({ id, dueMs: tx.nowMs + POSTPONE_MS })
        );
      });
    } catch (error) {
      if (notBeforeMs <= clock.nowMs()) engine.report(error);
      notBeforeMs = clock.nowMs() + STORE_RETRY_MS;
    }
  }

  engine.systemTimers.set("end_items", (tx, { stepKey: runId }) => endMoreItems(tx, runId));
  engine.systemTimers.set("event_sweep", sweepEvents);
  engine.systemTimers.set("limit", (tx, { stepKey: allowance }) => admitWaiters(tx, [allowance]));
  engine.systemTimers.set("more_work", announceReadyWork);
  const stopListening = engine.topics.listen("timers", arm);
  arm();
  return {
    async [Symbol.asyncDispose]() {
      stopped = true;
      stopListening();
      watchForSuspension(false);
      alarm?.cancel();
      await sweeping;
    },
  };
}

function fire(tx: Tx, id: number, systemTimers: Engine["systemTimers"]): void {
  // An earlier timer of the same sweep may have moved or deleted this one.
  const timer = tx.store.timers.takeIfDue.get({ id, nowMs: tx.nowMs });
  if (!timer) return;
  if (timer.runId === undefined) return systemTimers.get(timer.kind)?.(tx, timer);
  switch (timer.kind) {
    case "wait_timeout":
      return expire(tx, tx.store.waits.byStep.one(timer));
    case "lease_expiry":
    case "reclaim":
    case "step_timeout":
      return leaseTimerFired(tx, timer);
    case "run_timeout":
      return endRun(tx, timer.runId, { status: "timed_out", error: "run_timeout_ms was reached" });
    case "sleep":
      return wake(tx, timer);
    case "retry":
    case "usage_limit":
      return tellForm(tx, timer.runId, {
        kind: "retry_due",
        attempt: tx.store.attempts.latestOfStep.one(timer),
        isAfterUsageLimit: timer.kind === "usage_limit",
      });
    case "continue":
      return tellForm(tx, timer.runId, { kind: "continued" });
  }
}
