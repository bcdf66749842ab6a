// What start-up does when the config's limits have changed.
//
// The runs that the change concerns get their places anew, a slice in each command, while the
// daemon serves. Until the last has them, the places say nothing about what is in use, so nobody
// is let through: whoever needs a place waits for it. Only then are the queues served again.
//
// What was under way keeps going, even past a lowered limit, and what waited keeps its order.
// If the daemon stops midway, the next start begins again.

import { yieldToEventLoop } from "../../base/event_loop.ts";
import { sha256 } from "../../base/ids.ts";
import { periodEndMs, type SharedLimit } from "../../base/shared_limits.ts";
import type { Engine, Tx } from "../engine.ts";
import { whatDecidesNeeds } from "./needs.ts";
import { hasLimits, reassignPlaces, setServed } from "./places.ts";
import { admitWaiters } from "./queues.ts";

/** Runs and attempts together. */
const HOLDERS_PER_COMMAND = 200;
const ALLOWANCES_PER_COMMAND = 50;
/** No config has this hash. */
const UNFINISHED = "unfinished";

/**
 * Call at start-up, before any other command. It resolves once the daemon may serve, and by then a
 * small change is over. `failure` resolves if a large one cannot go on.
 */
export async function applyLimits(
  engine: Engine,
): Promise<AsyncDisposable & { failure: Promise<unknown> }> {
  const stopped = new AbortController();
  const failure = Promise.withResolvers<unknown>();
  const slices = slicesOfChange(engine, stopped.signal);
  async function goOn(): Promise<void> {
    do await yieldToEventLoop(); while (!stopped.signal.aborted && !(await slices.next()).done);
  }
  const rest = (await slices.next()).done ? undefined : goOn().catch(failure.resolve);
  return {
    failure: failure.promise,
    async [Symbol.asyncDispose]() {
      stopped.abort();
      await rest;
    },
  };
}

/** Yields between two slices. */
export async function* slicesOfChange(
  engine: Engine,
  stopped: AbortSignal,
  holdersPerCommand = HOLDERS_PER_COMMAND,
): AsyncGenerator<void> {
  const command = <T>(decide: (tx: Tx) => T) => engine.commandWithRetry(decide, stopped);
  const hashes = hashesOf(engine.config.limits);
  if (hashes.configHash === engine.store.limitQueues.state.one().configHash) return;

  engine.limitChange.isUnderWay = true;
  const runIds = await engine.command((tx) => begin(tx, hashes.needsHash));
  for (let next = 0; next < runIds.length;) {
    if (next > 0) yield;
    next = await command((tx) => reassignFrom(tx, runIds, next, holdersPerCommand));
  }
  engine.limitChange.isUnderWay = false;

  let after: string | undefined = "";
  while ((after = await command((tx) => admitAfter(tx, after!))) !== undefined) yield;
  await command((tx) => tx.store.limitQueues.setHashes.run(hashes));
}

function hashesOf(limits: SharedLimit[]): { configHash: string; needsHash: string } {
  const hash = (value: unknown) => limits.length > 0 ? sha256(JSON.stringify(value)) : "";
  return { configHash: hash(limits), needsHash: hash(whatDecidesNeeds(limits)) };
}

/** Gives the runs that the change concerns, each after its parent. */
function begin(tx: Tx, needsHash: string): string[] {
  const { store: { limitPlaces, limitQueues }, config, nowMs } = tx;
  limitPlaces.forgetSpend.run({ nowMs });
  for (const { limitName } of limitPlaces.startedLimits.all()) {
    const windowMs = config.limits.find(({ name }) => name === limitName)?.rate?.windowMs ?? 0;
    limitPlaces.forgetStarts.run({ limitName, upToMs: nowMs - windowMs });
  }
  for (const { name: limitName, usd, timezone } of config.limits) {
    const untilMs = usd && periodEndMs(usd.period, timezone, nowMs);
    if (untilMs) limitPlaces.setPeriodEnd.run({ limitName, untilMs });
  }
  // With no limits, a run that ends before its turn here would leave its rows behind.
  if (!hasLimits(tx)) limitQueues.clear();
  for (const { nodeKey } of limitQueues.unservedNodes.all()) setServed(tx, nodeKey);
  limitQueues.markRunsAsOlder.run();

  // If only numbers have changed, everyone is in the right queue. But a lowered limit must take
  // back the places of those that have not begun.
  const hasSameNeeds = hasLimits(tx) && needsHash === limitQueues.state.one().needsHash;
  limitQueues.setHashes.run({
    configHash: UNFINISHED,
    needsHash: hasSameNeeds ? needsHash : UNFINISHED,
  });
  const runs = hasSameNeeds ? limitPlaces.runsWithUnusedPlaces : limitQueues.runningRuns;
  return runs.all().map(({ id }) => id);
}

/** Gives the index of the first run that it has left. */
function reassignFrom(tx: Tx, runIds: string[], from: number, maxHolders: number): number {
  let next = from;
  for (let holders = 0; holders < maxHolders && next < runIds.length; next++) {
    const run = tx.store.runs.byId.get({ id: runIds[next]! });
    holders += run?.status === "running" ? reassignPlaces(tx, run) : 1;
  }
  return next;
}

/** Gives the last allowance that it has served, if more may follow. */
function admitAfter(tx: Tx, after: string): string | undefined {
  const awaited = tx.store.limitQueues.awaited.all({ after, limit: ALLOWANCES_PER_COMMAND });
  admitWaiters(tx, awaited.map(({ allowance }) => allowance));
  return awaited[ALLOWANCES_PER_COMMAND - 1]?.allowance;
}
