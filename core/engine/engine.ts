// The engine that both forms of workflow run on.
//
// Every change is a command: a synchronous function of a transaction (`Tx`), which holds the store
// and the time. The files beside this one are what commands are made of: runs, attempts, waits,
// timers and the journal. They hand over to a workflow's interpreter through `Form`. Whoever acts
// on a change (the timer loop, a stream, an executor) learns of it by a topic, and acts only after
// the commit.

import type { Actor } from "../base/actor.ts";
import { type Clock, sleep } from "../base/clock.ts";
import { RaylineError } from "../base/errors.ts";
import { Histogram } from "../base/histogram.ts";
import type { Random } from "../base/ids.ts";
import type { Prices } from "../base/prices/prices.ts";
import type { SharedLimit } from "../base/shared_limits.ts";
import type { NewEntry } from "../store/journal.ts";
import type { Store } from "../store/store.ts";
import type { SystemTimer, SystemTimerKind } from "../store/timers.ts";
import type { Forms } from "./form.ts";
import type { SpendAlert } from "./limits/spend.ts";
import { Outages } from "./outages.ts";
import { type Topic, Topics } from "./topics.ts";
import { WaitingClaims } from "./waiting_claims.ts";

export const STORE_RETRY_MS = 1000;

export interface EngineConfig {
  leaseTtlMs: number;
  /** How often a step may fail on one input before its run does. 0 is no limit. */
  maxStepRepeats: number;
  /** Model turns in flight. */
  maxPrompts: number;
  /** The config's `[limit.NAME]` tables, by name. */
  limits: SharedLimit[];
}

export const DEFAULT_ENGINE_CONFIG: EngineConfig = {
  leaseTtlMs: 30_000,
  maxStepRepeats: 16,
  maxPrompts: 16,
  limits: [],
};

export interface EngineParts {
  store: Store;
  clock: Clock;
  random: Random;
  forms: Forms;
  config: EngineConfig;
  prices: Prices;
  /** Where several processes share a store, the one run that this process executes. */
  onlyRunId?: string;
  /** Logs an error of background work, which no caller awaits. */
  report(error: unknown): void;
}

export interface Recorded extends NewEntry {
  runId: string;
  by?: Actor;
}

export interface Tx {
  store: Store;
  nowMs: number;
  /** Who asked for this command. Unset for the engine's own work, and a worker's. */
  by?: Actor;
  random: Random;
  forms: Forms;
  config: EngineConfig;
  onlyRunId?: string;
  outages: Outages;
  waitingClaims: WaitingClaims;
  spendAlerts: Engine["spendAlerts"];
  limitChange: Engine["limitChange"];
  /** Runs at the end of this command, so that parent and child runs do not call each other recursively. */
  deferred: (() => void)[];
  /** Runs the deferred work now, for a command that needs to read its results. */
  runDeferred(): void;
  /** How many nodes this command has advanced through. It bounds the command's work. */
  moves: number;
  /** How long the steps that it has ended took. They are counted once it is on disk. */
  stepTimesMs: number[];
  /** Wakes the topic's listeners once this command is on disk. */
  announce(topic: Topic): void;
  /** What this command has journalled. */
  recorded: Recorded[];
}

export interface Engine extends EngineParts {
  topics: Topics;
  /** The handlers of timers that belong to no run. A timer with no handler is dropped. */
  systemTimers: Map<SystemTimerKind, (tx: Tx, timer: SystemTimer) => void>;
  waitingClaims: WaitingClaims;
  outages: Outages;
  stepTimes: Histogram;
  /** Called with each journal row inside its transaction, and may write there. */
  beforeCommit: Set<(tx: Tx, entry: Recorded) => void>;
  /** Called inside the transaction in which a limit on dollars is nearly or wholly spent. */
  spendAlerts: Set<(tx: Tx, alert: SpendAlert) => void>;
  /** While places are given out anew, nobody gets past a shared limit. See limits/changes.ts. */
  limitChange: { isUnderWay: boolean };
  /** Called with each journal row once it is committed. */
  afterCommit: Set<(entry: Recorded) => void>;
  /** Resolves once the change is on disk. If `decide` throws, nothing has changed. */
  command<T>(decide: (tx: Tx) => T, by?: Actor): Promise<T>;
  /** Retries while the store is full or locked. For results that must not be lost. */
  commandWithRetry<T>(decide: (tx: Tx) => T, giveUp: AbortSignal, by?: Actor): Promise<T>;
}

export function createEngine(parts: EngineParts): Engine {
  const { store, clock, random, forms, config, onlyRunId } = parts;
  const topics = new Topics();
  const beforeCommit: Engine["beforeCommit"] = new Set();
  const waitingClaims = new WaitingClaims(store);
  // A claim that shares the commit which queued its step saves that step an fsync.
  store.beforeCommit.add((runQueued) => waitingClaims.wake(runQueued));
  const outages = new Outages(clock.nowMs(), config.leaseTtlMs);
  const stepTimes = new Histogram([0.01, 0.1, 1, 10, 60, 300, 1800, 7200]);
  const afterCommit: Engine["afterCommit"] = new Set();
  const spendAlerts: Engine["spendAlerts"] = new Set();
  const limitChange = { isUnderWay: false };

  async function command<T>(decide: (tx: Tx) => T, by?: Actor): Promise<T> {
    const announced = new Set<Topic>();
    const announce = (topic: Topic) => void announced.add(topic);
    const recorded: Recorded[] = [];
    const stepTimesMs: number[] = [];
    const cameMs = clock.nowMs();
    const value = await store.transact(() => {
      const nowMs = clock.nowMs();
      const deferred: Tx["deferred"] = [];
      const runDeferred = () => {
        for (const work of deferred) work();
        deferred.length = 0;
      };
      const tx: Tx = {
        store,
        nowMs,
        by,
        random,
        forms,
        config,
        onlyRunId,
        outages,
        waitingClaims,
        spendAlerts,
        limitChange,
        deferred,
        runDeferred,
        moves: 0,
        stepTimesMs,
        announce,
        recorded,
      };
      const decided = decide(tx);
      runDeferred();
      for (const recorder of beforeCommit) for (const entry of recorded) recorder(tx, entry);
      return decided;
    }).catch((error: unknown) => {
      if (isTransient(error)) outages.noteRefusal(cameMs, clock.nowMs());
      throw error;
    });
    for (const topic of announced) topics.publish(topic);
    for (const tookMs of stepTimesMs) stepTimes.observe(tookMs);
    for (const observe of afterCommit) recorded.forEach(observe);
    return value;
  }

  async function commandWithRetry<T>(
    decide: (tx: Tx) => T,
    giveUp: AbortSignal,
    by?: Actor,
  ): Promise<T> {
    for (let tries = 0;; tries++) {
      try {
        return await command(decide, by);
      } catch (error) {
        if (!isTransient(error) || giveUp.aborted) throw error;
        if (tries === 0) parts.report(error);
        await sleep(clock, STORE_RETRY_MS);
      }
    }
  }

  return {
    ...parts,
    topics,
    systemTimers: new Map(),
    waitingClaims,
    outages,
    stepTimes,
    beforeCommit,
    afterCommit,
    spendAlerts,
    limitChange,
    command,
    commandWithRetry,
  };
}

/** Whether the store is busy or unavailable, so that the same command may succeed later. */
export function isTransient(error: unknown): boolean {
  return error instanceof RaylineError && ["store_busy", "unavailable"].includes(error.code);
}
