// The running totals of the limits on dollars.

import { periodEndMs, type SharedLimit } from "../../base/shared_limits.ts";
import type { AttemptRef } from "../../store/attempts.ts";
import type { Need } from "../../store/shared_limits.ts";
import type { Tx } from "../engine.ts";
import { getRun } from "../runs.ts";
import {
  limitOf,
  type LimitReader,
  lineageOf,
  needsOfAttempt,
  shortageOf,
  toNanoUsd,
} from "./needs.ts";
import { hasLimits, isInCleanup } from "./places.ts";
import { admitWaiters } from "./queues.ts";

const WARNING_PART = 0.8;

/** A limit's spend has passed 80% of it, or all of it, by a step of this run. */
export interface SpendAlert {
  runId: string;
  limit: SharedLimit;
  perValue: string;
  isReached: boolean;
  spentUsd: number;
  untilMs: number;
}

/** `addedUsd` is negative where a total corrects an estimate. A clean-up's spend counts too. */
export function chargeLimits(tx: Tx, attempt: AttemptRef, addedUsd: number): void {
  const { store, nowMs } = tx;
  for (const need of spendNeeds(tx, attempt)) {
    const limit = limitOf(tx, need);
    const { amount, period } = limit.usd!;
    const before = store.limitPlaces.spend.get({ ...need, nowMs });
    if (!before) store.limitPlaces.forgetSpend.run({ nowMs });
    const { untilMs = periodEndMs(period, limit.timezone, nowMs), peak = 0 } = before ?? {};
    const spent = Math.max(0, (before?.spent ?? 0) + toNanoUsd(addedUsd));
    const { id: runId, project } = getRun(store, attempt.runId);
    const total = { untilMs, spent, peak: Math.max(peak, spent) };
    store.limitPlaces.setSpend.run({ ...need, ...total, project });
    if (addedUsd < 0) admitWaiters(tx, [need.allowance]);

    const hasPassed = (usd: number) => peak < toNanoUsd(usd) && spent >= toNanoUsd(usd);
    const isReached = hasPassed(amount);
    if (!isReached && !hasPassed(amount * WARNING_PART)) continue;
    const { perValue } = need;
    const alert = { runId, limit, perValue, isReached, spentUsd: spent / 1e9, untilMs };
    for (const listener of tx.spendAlerts) listener(tx, alert);
  }
}

/**
 * Whether a turn that reports its spend now must stop, to go on when there is money again.
 * An `at_most_once` turn is left to finish, since stopping it would leave its outcome unknown.
 */
export function mustStopSpending(reader: LimitReader, turn: AttemptRef): boolean {
  const { store } = reader;
  return turn.effect === "at_least_once" &&
    spendNeeds(reader, turn).some((need) => shortageOf(reader, need)) &&
    !isInCleanup(lineageOf(store, getRun(store, turn.runId)));
}

function spendNeeds(reader: LimitReader, { id, runId }: AttemptRef): Need[] {
  if (!hasLimits(reader)) return [];
  const { store } = reader;
  const lineage = lineageOf(store, getRun(store, runId));
  return needsOfAttempt(reader, lineage, store.limitQueues.attempt.one({ id })).needs
    .filter(({ kind }) => kind === "usd");
}
