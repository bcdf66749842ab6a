// Workers of code runs, which follow the protocol in docs/code-workflows.md. They stall, repeat
// reports and vanish. The leases come from the claims in workers.ts.

import { attemptOfLease, renewLease, takeReport } from "../../core/engine/leases.ts";
import { CANCEL_KEY, historyOf, isOutcome } from "../../core/forms/code/history.ts";
import { demand, FORK_HAS_PAST } from "./ledger.ts";

/** The one step that runs again when a cancelled run is retried and cancelled again. */
export const CLEANUP_KEY = "undo";
const CLEANUP = [{ calls: [{ kind: "step", step_key: CLEANUP_KEY }] }];

export function createFunctions(world) {
  const { dice, ledger, command, unique, stages } = world;
  const held = new Set();
  /** The ids of the attempts that the ledger knows to have begun, and to have ended. */
  const [begun, ended] = [new Set(), new Set()];
  /** By run and call, the outputs that leases have brought. */
  const outputs = new Map();

  function take(lease) {
    const { history, revision, must_ask: mustAsk } = JSON.parse(lease.json);
    demand(
      (history.at(-1)?.revision ?? 0) === revision,
      "a lease brings what came before it",
      lease,
    );
    const { originalId, at } = ledger.forks.get(lease.run.id) ?? {};
    for (const { key, value: { kind, status, output } } of history) {
      // A stage's calls have all ended before the next stage's begin.
      const isOfLaterStage = at && key.slice(0, 2) > at.slice(0, 2) && key !== CLEANUP_KEY;
      const isInherited = output !== undefined && outputs.get(`${originalId} ${key}`) === output;
      demand(!(isInherited && (key === at || isOfLaterStage)), FORK_HAS_PAST, [key, lease.run.id]);
      if (kind === "step") outputs.set(`${lease.run.id} ${key}`, output);
      if (kind !== "ask" || status !== "succeeded" || at) continue;
      const answer = ledger.answers.get(`${lease.run.id} ${key}`);
      demand(output.text === answer, "a function is given what was answered", [key, output]);
    }
    held.add({ ...lease, history, mustAsk });
  }

  /** What the function does next, given the history that its lease has seen. */
  function nextResult(lease, isCalm) {
    const stateOf = (key) => lease.history.find((entry) => entry.key === key)?.value;
    const isCancelled = stateOf(CANCEL_KEY);
    for (const { calls, throws } of isCancelled ? CLEANUP : stages) {
      const open = calls.filter(({ step_key: key }) => !isOutcome(stateOf(key) ?? {}));
      if (open.length > 0) {
        const due = open.flatMap((call) => sent(lease, call, stateOf(call.step_key), isCalm));
        const leave = due.some(({ kind }) => kind === "step") ? undefined : "waiting";
        return { calls: due, revision: lease.history.at(-1)?.revision ?? 0, leave };
      }
      const failed = throws && calls.find(({ step_key: key }) => stateOf(key).status === "failed");
      if (failed) {
        return {
          error: { class: "fatal", message: "thrown", details: { step_key: failed.step_key } },
        };
      }
    }
    return isCancelled
      ? { error: { class: "cancelled", message: "cancelled" } }
      : { output: "done" };
  }

  function sent(lease, call, state, isCalm) {
    if (call.kind !== "step") return state ? [] : [call];
    if (state?.status === "waiting") return [];
    const step = { ...call, attempt: state?.attempt ?? 0 };
    const mustAsk = lease.mustAsk || call.effect || call.limit || call.step_timeout_ms;
    if (mustAsk && state?.status !== "started") return [step];
    const errorClass = !isCalm && dice.chance(0.25) && dice.pick(["retryable", "fatal"]);
    const ending = errorClass
      ? { fail: { error: { class: errorClass, message: "boom" } } }
      : { complete: { output: unique("output") } };
    return [{ ...step, ...ending }];
  }

  async function prepare(isCalm) {
    const { store, forms } = world.machine.engine;
    for (const lease of held) {
      if (lease.report) continue;
      const result = nextResult(lease, isCalm);
      lease.report = { result, outcome: await forms.code.interpret(store, lease.attempt, result) };
    }
  }

  async function send(lease) {
    const { report } = lease ?? {};
    if (!report) return;
    const { result, outcome } = report;
    const runId = lease.run.id;
    const name = `${result.calls ? "progress" : "end the function"} of ${runId} ${
      JSON.stringify(result)
    }`;
    const { value: ack } = await command(name, (tx) => {
      const { attempts } = tx.store;
      const { refusal } = takeReport(tx, { leaseId: lease.id, outcome });
      const steps = (result.calls ?? []).filter(({ kind }) => kind === "step").flatMap((call) => {
        const found = attempts.leaseOf.get({
          runId,
          stepKey: call.step_key,
          attempt: call.attempt,
        });
        return found ? [{ call, attempt: attempts.byId.one(found) }] : [];
      });
      return { refusal, steps, history: historyOf(tx.store, runId) };
    });
    if (!ack) return;
    for (const step of ack.steps) note(lease, step, ack.refusal);
    // The reply is lost, so the report will be sent again.
    if (dice.chance(0.1)) return;
    Object.assign(lease, { history: ack.history, report: undefined });
    if (ack.refusal || result.leave || !result.calls) held.delete(lease);
  }

  function note(lease, { call, attempt }, refusal) {
    if (call.step_key === CLEANUP_KEY) return;
    const hasEnded = attempt.isEndedByLease && !ended.has(attempt.id);
    const isStarted = !refusal && attempt.status === "started";
    if ((hasEnded || isStarted) && !begun.has(attempt.id)) {
      begun.add(attempt.id);
      ledger.bodyStarted(attempt, lease.run.rootId);
    }
    if (!hasEnded) return;
    ended.add(attempt.id);
    if (call.fail) ledger.bodyFailed(attempt);
    else ledger.bodyDone(attempt, call.complete.output);
  }

  const heartbeat = (lease) =>
    lease && command(
      `heartbeat of the function of ${lease.run.id}`,
      (tx) => renewLease(tx, attemptOfLease(tx.store, lease.id), false),
    );
  const anyLease = () => dice.pick([...held]);
  return {
    take,
    prepare,
    actions: [
      [18, () => send(anyLease())],
      [2, () => heartbeat(anyLease())],
      [2, () => held.delete(anyLease())],
    ],
    chores: () => [...held].map((lease) => () => send(lease)),
  };
}
