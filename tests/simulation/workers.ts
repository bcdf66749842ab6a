// Workers of step runs. They keep every lease they ever held, so they stall, repeat and vanish.

import { isDeepStrictEqual } from "node:util";
import { jobOf } from "../../core/engine/exchange.ts";
import { attemptOfLease, renewLease, takeReport } from "../../core/engine/leases.ts";
import { claimLeases } from "../../core/engine/queue.ts";
import { outcomeOf } from "../../core/engine/leases.ts";
import { demand, FORK_HAS_PAST } from "./ledger.ts";
import { PROJECT } from "./workflows.ts";

export function createWorkers(world) {
  const { dice, ledger, log, command, unique, randomCostUsd } = world;
  const held = new Set();
  const past = [];
  const ended = new Set();
  /** By run and node, the results that later steps were given. */
  const passed = new Map();
  const anyLease = () => dice.pick(past.length > 0 && dice.chance(0.15) ? past : [...held]);
  const letGo = (lease) => held.delete(lease) && past.push(lease);
  const onLease = (name, lease, decide) =>
    command(
      `${name} ${lease.attempt.stepKey}#${lease.attempt.attempt} of ${lease.run.id}`,
      (tx) => decide(tx, attemptOfLease(tx.store, lease.id)),
    );

  function begin(lease) {
    if (!lease.hasBegun) ledger.bodyStarted(lease.attempt, lease.run.rootId);
    lease.hasBegun = true;
  }

  function checkData(lease) {
    const { run_id: runId, input = {}, prior, state } = lease;
    const isCurrent = state.last === ledger.states.get(runId)?.at(-1)?.value &&
      Object.entries(input).every(([id, result]) => isDeepStrictEqual(result, prior[id] ?? null));
    demand(isCurrent, "a lease brings what came before it", lease);
    const { originalId, at } = ledger.forks.get(runId) ?? {};
    for (const [id, result] of Object.entries(input)) {
      passed.set(`${runId} ${id}`, result);
      const original = `${originalId} ${id}`;
      const isKept = !(id < at && passed.has(original)) ||
        isDeepStrictEqual(result, passed.get(original));
      demand(isKept, FORK_HAS_PAST, lease);
    }
    demand(!(lease.step_key < at), FORK_HAS_PAST, lease);
  }

  async function claim(max = 1 + dice.below(3)) {
    const wanted = { project: PROJECT, workerId: "w", max, start: dice.chance(0.5) };
    const { value = [] } = await command(
      "claim",
      (tx) =>
        Array.from(claimLeases(tx, wanted), (lease) => ({
          ...lease,
          json: JSON.stringify(jobOf(tx, lease)),
        })),
    );
    for (const lease of value) {
      log(`  ${lease.json}`);
      if (lease.attempt.kind === "function") {
        world.functions.take(lease);
        continue;
      }
      checkData(JSON.parse(lease.json));
      held.add(lease);
      if (lease.attempt.startedMs !== undefined) begin(lease);
    }
  }

  async function renew(lease, starts) {
    const name = starts ? "start" : "heartbeat";
    const reply = await onLease(name, lease, (tx, attempt) => renewLease(tx, attempt, starts));
    if (reply.isAcknowledged && starts) begin(lease);
    if (reply.refusal) letGo(lease);
  }

  async function report(lease, error) {
    const output = unique("output");
    const spend = { costUsd: randomCostUsd(), usage: { input_tokens: 1 } };
    const outcome = outcomeOf(error ? { error } : { output, state: { last: output } });
    const ready = { leaseId: lease.id, spend, outcome };
    const { value: ack } = await onLease(
      error ? `fail (${error.class})` : "complete",
      lease,
      (tx, before) => ({
        ...takeReport(tx, ready),
        before,
        after: tx.store.attempts.byId.one(before),
      }),
    );
    if (!ack) return;
    const { refusal, before, after } = ack;
    if (refusal) log(`${error ? "fail" : "complete"} was refused: ${refusal.message}`);
    // A report that comes too late is refused, but what it spent counts, once.
    if (refusal && after.costUsd !== before.costUsd) {
      demand(!ledger.costs.has(lease.attempt.id), "a late report is charged once", lease.id);
      ledger.costs.set(lease.attempt.id, spend.costUsd);
    }
    const saveState = () => ledger.savedState(lease.run.id, lease.attempt.stepKey, output);
    if (refusal && after.lateResult?.output === output) saveState();
    if (!refusal) {
      // Not told by its cost: a restart extends a deadline, so a report may follow a charged late one.
      demand(!ended.has(lease.id), "a lease ends its attempt once", lease.id);
      ended.add(lease.id);
      ledger.costs.set(lease.attempt.id, spend.costUsd);
      if (error) ledger.bodyFailed(lease.attempt);
      else {
        ledger.bodyDone(lease.attempt, output);
        saveState();
      }
    }
    if (refusal?.details.reason !== "not_started") letGo(lease);
  }

  function work(lease) {
    if (!lease.hasBegun && dice.chance(0.8)) return renew(lease, true);
    const kind = dice.pick(["retryable", "retryable", "fatal", "unservable"]);
    return dice.weighted([
      [8, () => report(lease)],
      [3, () => report(lease, { class: kind, message: "boom" })],
      [1, () => renew(lease, dice.chance(0.3))],
      [1, () => letGo(lease)],
    ])();
  }

  const withLease = (act, lease) => lease && act(lease);
  return {
    actions: [
      [8, () => claim()],
      [18, () => withLease(work, anyLease())],
      [1, () => withLease(report, dice.pick(past))],
    ],
    chores: () => [
      ...[...held].map((lease) => () => lease.hasBegun ? report(lease) : renew(lease, true)),
      () => claim(100),
    ],
  };
}
