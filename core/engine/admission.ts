// Every reason that a pending attempt may not start yet, or at all:
//
//   the run's limits on steps, cost and results   fail the run
//   a budget that pauses, a usage limit           fail the attempt without running it
//   a fan-out's concurrency, a budget all in use  take it out of the queue until another ends
//   a shared limit (see limits/)                  keep it out of the queue until it has its places
//   too many turns in flight                      leave it in the queue, and skip it
//
// A clean-up is under none of its run's limits and budgets.

import { rfc3339 } from "../base/clock.ts";
import { RaylineError } from "../base/errors.ts";
import { MAX_RESULTS_BYTES, MiB } from "../base/limits.ts";
import type { AttemptRef, StepOptions } from "../store/attempts.ts";
import type { Cursor, Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { announceWork, type AttemptFailure, failAttempt } from "./attempts.ts";
import { payersOf } from "./charges.ts";
import { endRun } from "./endings.ts";
import type { Engine, Tx } from "./engine.ts";
import { rulesOf, type StepRules } from "./form.ts";
import { enterAttempt, limitsAllSteps, releasePlaces, startAttempt } from "./limits/places.ts";

/** A turn waits if its share of the budget would be under this fraction of an even share. */
const LEAST_USEFUL_PART = 1 / 16;
// A total that only equals the budget still allows a turn, and the CLI refuses a cap of zero.
const LEAST_USD = 0.000001;

/**
 * However wide a fan-out is, it offers only so many items that no worker has taken, and more as
 * they are taken. That bounds what one command must offer, move or cancel. A claim takes up to 100.
 */
const MAX_UNTAKEN_ITEMS = 200;

const LIMIT_MARGIN_MS = 5 * 60_000;
/** A usage limit may be lifted early, so a turn tries again after about an hour at most. */
const LONGEST_HOLD_MS = 3_600_000 + LIMIT_MARGIN_MS;
const HOLD_WITHOUT_RESET_MS = 60_000;

export interface Admission {
  /** What a turn may spend. Unset if there is no budget. */
  maxCostUsd?: number;
  /** For a function: whether any step of it may be refused or held back, and so must ask first. */
  mustAsk?: boolean;
}

/** A provider's refusal to serve an account, or one of its models, for a time. */
export interface UsageLimit {
  resetsAtMs?: number;
  /** The models that it applies to. Unset means all of them. */
  modelKey?: string;
  /** Set when another turn met the limit, and this one did not try. */
  heldUntilMs?: number;
}

/** Unset if the attempt may not start. It has then been blocked or failed, or its run has. */
export function admit(tx: Tx, run: Run, attempt: AttemptRef): Admission | undefined {
  const { store } = tx;
  // A function spends nothing itself, and may only have its output left to give.
  if (attempt.kind === "function") {
    const hasCeiling = ({ maxSteps, maxCostUsd }: Run) => (maxSteps ?? maxCostUsd) !== undefined;
    return { mustAsk: payersOf(store, run.id).some(hasCeiling) || limitsAllSteps(tx, run) };
  }
  // No limit holds up a clean-up, or a child run that it has started.
  const payers = run.ending ? [] : payersOf(store, run.id).filter(({ ending }) => !ending);
  for (const payer of payers) {
    const error = limitReached(tx, payer) ?? resultsExcess(store, payer.id);
    if (error) return void endRun(tx, payer.id, { status: "failed", error });
  }
  const turn = attempt.kind === "agent" && rulesOf(tx, attempt).turn;
  if (!turn) return startAttempt(tx, run, attempt.id) ? {} : undefined;

  const refusal = (run.ending ? undefined : overBudget(run)) ?? usageLimited(tx, turn);
  if (refusal) return void failAttempt(tx, attempt, refusal);
  const share = budgetShare(store, run, payers);
  if (share !== "later") {
    return startAttempt(tx, run, attempt.id) ? { maxCostUsd: share } : undefined;
  }
  store.queue.block.run({ id: attempt.id, blocker: "budget" });
  releasePlaces(tx, { runId: run.id, attemptId: attempt.id });
}

/** For a retry, which would be in vain if a limit turned away the steps that it has queued. */
export function checkWithinLimits(tx: Tx, run: Run): void {
  const { store } = tx;
  const runId = run.id;
  if (run.ending || !store.attempts.anyActive.get({ runId })) return;
  const hasTurn = store.queue.anyPendingTurn.get({ runId }) !== undefined;
  for (const payer of payersOf(store, runId)) {
    const { stepsUsed, maxSteps = Infinity, costUsd, maxCostUsd } = payer;
    if (!limitReached(tx, payer) && !(hasTurn && payer.id === runId && overBudget(payer))) continue;
    const [used, hint] = stepsUsed >= maxSteps
      ? [
        `used ${stepsUsed} of its ${maxSteps} steps`,
        "Retry it with a higher --max-steps (max_steps)",
      ]
      : [
        `spent $${costUsd} of its $${maxCostUsd}`,
        "Retry it with a higher --budget (max_cost_usd)",
      ];
    throw new RaylineError({
      code: "conflict",
      message: `Run "${payer.id}" has ${used}, so it would stop again at once`,
      hint,
      details: { reason: "limit_reached" },
    });
  }
}

export function hasRoomForTurn({ store, config, onlyRunId }: Tx | Engine): boolean {
  return store.queue.turnsInFlight.one({ runId: onlyRunId }).count < config.maxPrompts;
}

/** Call when a turn's process is gone, to wake the turns that waited for its place or its budget. */
export function releaseTurn(tx: Tx, runId: string): void {
  enterInOrder(tx, tx.store.queue.unblock.all({ runId, blocker: "budget" }));
  tx.announce("local_work");
}

/**
 * Offers a fan-out's next items until `width` are active. `freed` have just stopped being so. The
 * run may have been moved since an item was written, so each takes its version and options now.
 */
export function fillFanOut(
  tx: Tx,
  run: Run,
  cursor: Cursor,
  { width, freed, options }: { width: number; freed: number; options: StepOptions },
): void {
  const { queue, runs } = tx.store;
  const { id: runId, definitionVersion: version } = run;
  const kept = (cursor.released ?? 0) - freed;
  const room = width > MAX_UNTAKEN_ITEMS
    ? MAX_UNTAKEN_ITEMS - queue.untaken.one({ runId }).count
    : Infinity;
  // A move may have narrowed it, and to SQLite a negative limit is none.
  const limit = Math.max(0, Math.min(width - kept, room));
  const offered = queue.offerItems.all({ runId, version, limit, ...options });
  enterInOrder(tx, offered);
  const released = kept + offered.length;
  const hasMoreToOffer = (offered.length === limit && released < width) || undefined;
  runs.setCursor.run({ id: runId, cursor: { ...cursor, released, hasMoreToOffer } });
  if (offered.length > 0) announceWork(tx, run, "worker");
}

/** Attempts that have been unblocked ask for their places in shared limits only now. */
function enterInOrder(tx: Tx, attempts: Pick<AttemptRef, "id" | "rank">[]): void {
  for (const { id } of attempts.sort((a, b) => a.rank - b.rank)) enterAttempt(tx, id);
}

function limitReached({ forms }: Tx, run: Run): string | undefined {
  const { stepsUsed, maxSteps, costUsd, maxCostUsd, unpricedModel } = run;
  if (maxSteps !== undefined && stepsUsed >= maxSteps) return `max_steps (${maxSteps}) was reached`;
  if (maxCostUsd === undefined || forms[run.form].whenOverBudget !== "fail_run") return undefined;
  if (costUsd >= maxCostUsd) {
    return `max_cost_usd (${maxCostUsd}) was reached: $${costUsd} is spent`;
  }
  if (unpricedModel === undefined) return undefined;
  const tokens = unpricedModel ? `tokens of "${unpricedModel}"` : "tokens";
  return `max_cost_usd cannot be kept: a step reported ${tokens} that could not be counted. ` +
    "Report them as numbers, in input_tokens and output_tokens";
}

/** The error if the run's results, plus `moreBytes`, are too large to send with a lease. */
export function resultsExcess(store: Store, runId: string, moreBytes = 0): string | undefined {
  const { totalBytes = 0 } = store.results.newest.get({ runId }) ?? {};
  if (totalBytes + moreBytes <= MAX_RESULTS_BYTES) return undefined;
  return `the run's results come to more than ${MAX_RESULTS_BYTES / MiB} MiB together. ` +
    "Keep large data elsewhere, and return its address";
}

function overBudget({ costUsd, maxCostUsd = Infinity }: Run): AttemptFailure | undefined {
  if (costUsd <= maxCostUsd) return undefined;
  const spent = `$${costUsd.toFixed(4)} spent of $${maxCostUsd}`;
  const message = `budget exceeded: ${spent}. Resume with a higher --budget`;
  return { cause: "over_budget", error: { message }, work: "kept" };
}

/** Shares what is left among the run's steps, so that its turns together cannot run far past it. */
function budgetShare(store: Store, run: Run, payers: Run[]): number | "later" | undefined {
  const leftUsd = Math.min(
    ...payers.map(({ costUsd, maxCostUsd = Infinity }) => maxCostUsd - costUsd),
  );
  if (leftUsd === Infinity) return undefined;
  const { steps, turns, usd } = store.queue.budgetShares.one({ runId: run.id });
  const evenUsd = leftUsd / steps;
  const shareUsd = Math.min(evenUsd, (leftUsd - usd) / Math.max(steps - turns, 1));
  if (turns > 0 && shareUsd <= evenUsd * LEAST_USEFUL_PART) return "later";
  return Math.max(Number(shareUsd.toFixed(6)), LEAST_USD);
}

/** The daemon's runs share one login, so a limit holds for all. A command line's run has its own. */
export function noteUsageLimit(tx: Tx, attempt: AttemptRef, limit: UsageLimit): void {
  const { store, nowMs, onlyRunId: runId } = tx;
  const { turn } = rulesOf(tx, attempt);
  const heldUntilMs = endOfHoldMs(limit, nowMs);
  if (turn) store.spend.setUsageLimit.run({ ...limit, runId, backend: turn.backend, heldUntilMs });
}

function usageLimited(
  { store, nowMs, onlyRunId: runId }: Tx,
  { backend, modelKey }: NonNullable<StepRules["turn"]>,
): AttemptFailure | undefined {
  const limit = store.spend.usageLimit.get({ runId, backend, modelKey, nowMs });
  if (!limit) return undefined;
  const reset = limit.resetsAtMs ? ` that resets at ${rfc3339(limit.resetsAtMs)}` : "";
  const message = `another turn met a limit${reset}`;
  return { cause: "usage_limit", error: { message }, work: "kept", limit };
}

/** When a turn may try again, after the limit has refused it `waits` times in a row. */
export function nextTryMs(limit: UsageLimit, waits: number, nowMs: number): number {
  // A reset that is unknown, or has already passed, must not turn into a busy loop.
  const backoffMs = limit.resetsAtMs === undefined
    ? Math.min(HOLD_WITHOUT_RESET_MS * 2 ** waits, LONGEST_HOLD_MS)
    : Math.min(1000 * 2 ** waits, LIMIT_MARGIN_MS);
  return Math.max(limit.heldUntilMs ?? endOfHoldMs(limit, nowMs), nowMs + backoffMs);
}

function endOfHoldMs({ resetsAtMs }: UsageLimit, nowMs: number): number {
  if (resetsAtMs === undefined) return nowMs + HOLD_WITHOUT_RESET_MS;
  return Math.min(resetsAtMs + LIMIT_MARGIN_MS, nowMs + LONGEST_HOLD_MS);
}
