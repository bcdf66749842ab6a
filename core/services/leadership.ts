// Which of a database's daemons leads, and what becomes of the last leader's steps.
//
// The lock lets only one daemon write, but cannot stop another's processes. So a leader's steps are
// under a lease, as those of `ray worker` are: its reaper kills them unless a commit has succeeded
// lately, and its successor waits for longer than that before it runs one again.

import { sleep, systemClock } from "../base/clock.ts";
import { explain, RaylineError } from "../base/errors.ts";
import { type DaemonPool, DEFAULT_DATABASE_TIMEOUT_MS } from "../base/pool.ts";
import type { CoreOptions } from "../core.ts";
import { isTransient } from "../engine/engine.ts";
import { loseLeasesOf } from "../engine/leases.ts";
import { removeDeletedFiles } from "../maintenance/deleted_files.ts";
import { leftOnDisk, newReport } from "../maintenance/removal.ts";
import type { Runtime } from "../runtime.ts";
import { openStore, type Store } from "../store/store.ts";
import { machineId } from "../worker/machine_id.ts";
import { leaseTimes } from "../worker/remote/wire.ts";

/** Stands where a worker's id would, in the rows of what an earlier leader had on its machine. */
const FORMER_LEADER = "the former leader";
const KEYS_DIFFER =
  "This daemon's keys are not the leader's, so a takeover would change who gets in. " +
  "Give each daemon the same .raymond/keys.toml";
const LOOK_EVERY_MS = 250;
const LOOKS_PER_CHECK = 20;
const RETRY_MS = 500;
const RENEWALS_PER_TIMEOUT = 4;

/** The run store, whose connection holds the database's lock until it is closed or lost. */
export type Lead = Store;

type Candidate = Pick<CoreOptions, "pool" | "keyIds" | "log">;

/** Whether the database is away, or another daemon is in the way. */
export function isTemporary(error: unknown): boolean {
  if (error instanceof SuppressedError) return isTemporary(error.suppressed);
  return isTransient(error) || isConflict(error);
}

function isConflict(error: unknown): boolean {
  return error instanceof RaylineError && error.code === "conflict";
}

/** Gives nothing if another daemon leads. */
export function tryToLead({ database, homeDir }: DaemonPool): Lead | undefined {
  try {
    return openStore(database!, { homeDir });
  } catch (error) {
    if (!isConflict(error)) throw error;
  }
}

/** `onWait` is told each time why it must wait: a problem, or none if another daemon leads. */
export async function awaitLead(
  candidate: Candidate,
  onWait: (problem?: unknown) => void,
  stopping: AbortSignal,
): Promise<Lead | undefined> {
  while (!stopping.aborted) {
    try {
      const lead = tryToLead(candidate.pool);
      if (lead) return lead;
      onWait();
      // One connection watches the lock, since each try for it makes a new one. That cannot be had
      // while an older ray leads, whose tables this one upgrades when it takes over.
      if (await watchLock(candidate, stopping).then(() => true, () => false)) continue;
    } catch (error) {
      if (!isTemporary(error)) throw error;
      onWait(error);
    }
    await sleep(systemClock, RETRY_MS);
  }
}

/** It also compares keys, since one that a standby lacks would otherwise show only at a takeover. */
async function watchLock({ pool, keyIds, log }: Candidate, stopping: AbortSignal): Promise<void> {
  using store = openStore(pool.database!, { readOnly: true, homeDir: pool.homeDir });
  const leader = store.leader!;
  let didDiffer = false;
  let hasMoreToRemove = false;
  for (let looks = 0; !stopping.aborted && leader.isLockHeld(); looks++) {
    if (looks % LOOKS_PER_CHECK === 0) {
      const [theirs, ours] = [leader.last.get()?.keyIds, keyIds?.()];
      const differ = theirs !== undefined && ours !== undefined && theirs !== ours;
      if (differ && !didDiffer) log({ level: "warn", event: "keys_differ", message: KEYS_DIFFER });
      didDiffer = differ;
    }
    if (hasMoreToRemove || looks % LOOKS_PER_CHECK === 0) {
      hasMoreToRemove = await removeSomeFiles(store, { pool, log });
    }
    await sleep(systemClock, LOOK_EVERY_MS);
    leader.endIfStalled.run();
  }
}

/** Those of runs that the leader has deleted. Only a few at a time, so that no takeover waits long. */
async function removeSomeFiles(store: Store, { pool, log }: Candidate): Promise<boolean> {
  const report = newReport();
  const warn = (message: string) => log({ level: "warn", event: "files_left", message });
  const wereAny = await removeDeletedFiles(store, pool, report.left).catch((error: unknown) => {
    if (!isTemporary(error)) warn(`Cannot remove the files of deleted runs: ${explain(error)}`);
    return false;
  });
  const left = leftOnDisk(report);
  if (left) warn(`Another daemon has deleted a run. ${left}`);
  return wereAny;
}

/**
 * Call under the pool's lock, before any step is recovered or started. `lapsed` resolves if this
 * leader's own lease runs out, after which it must stop.
 */
export async function beginLeading(
  { engine, supervisor, env }: Runtime,
  { pool: { poolDir, database }, keyIds }: Candidate,
): Promise<Disposable & { lapsed: Promise<unknown> }> {
  const { store, clock, report } = engine;
  const { timeoutMs = DEFAULT_DATABASE_TIMEOUT_MS } = database!;
  const id = await machineId(poolDir, env);
  const leader = store.leader!;
  const ended = new AbortController();
  const lapsed = Promise.withResolvers<unknown>();
  const alarms = new Map<() => void, () => void>();
  function setAlarm(atMs: number, wake: () => void): void {
    alarms.get(wake)?.();
    if (!ended.signal.aborted) alarms.set(wake, clock.alarm(atMs, wake));
  }

  /** The commit came no earlier than `sentMs`, so the lock was ours then. */
  function extendLease(sentMs: number): void {
    const deadlineMs = sentMs + leaseTimes(timeoutMs).killMs;
    supervisor.endAllAt(deadlineMs);
    setAlarm(deadlineMs, lapse);
    setAlarm(sentMs + timeoutMs / RENEWALS_PER_TIMEOUT, renew);
  }

  /** It writes, because a primary that has been replaced still answers reads. */
  function renew(): void {
    const sentMs = clock.nowMs();
    engine.command(() => leader.renew.run({ keyIds: keyIds?.() })).then(
      () => extendLease(sentMs),
      () => setAlarm(clock.nowMs() + RETRY_MS, renew),
    );
  }

  function lapse(): void {
    const seconds = leaseTimes(timeoutMs).killMs / 1000;
    const message = `It could not write to the database for ${seconds} s`;
    lapsed.resolve(new RaylineError({ code: "unavailable", message }));
  }

  function loseFormerSteps(): void {
    engine.commandWithRetry((tx) => {
      loseLeasesOf(tx, FORMER_LEADER);
      tx.announce("local_work");
    }, ended.signal).catch(report);
  }

  const sentMs = clock.nowMs();
  const longestMs = await engine.command(() => {
    const last = leader.last.get();
    // An earlier daemon of this folder is dead, or the pool's lock would not be ours. So its steps
    // are recovered at once, as on SQLite.
    if (last && last.id !== id) leader.handOver(FORMER_LEADER);
    const hasSteps = store.queue.heldBy.get({ workerId: FORMER_LEADER }) !== undefined;
    const longestMs = Math.max(timeoutMs, hasSteps && last?.timeoutMs || 0);
    leader.set.run({ id, timeoutMs: longestMs, keyIds: keyIds?.() });
    leader.beginRenewing.run();
    return longestMs;
  });
  extendLease(sentMs);
  setAlarm(clock.nowMs() + leaseTimes(longestMs).lostMs, loseFormerSteps);
  return {
    lapsed: lapsed.promise,
    [Symbol.dispose]() {
      ended.abort();
      for (const cancel of alarms.values()) cancel();
    },
  };
}
