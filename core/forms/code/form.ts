// Code workflows, as the engine sees them.
//
//   function.ts     the run's function, which a worker leases and replays
//   calls.ts        the steps, waits and children that it asks for under that lease
//   history.ts      what has become of each of those
//   going_back.ts   retry, fork and move

import type { Lease as WireLease } from "../../../protocol/replies/leases.ts";
import type { FunctionResult, HandlerResult } from "../../../protocol/requests/leases.ts";
import { KiB } from "../../base/limits.ts";
import { checkInput, findVersion, formOf } from "../../engine/definitions.ts";
import { endRun } from "../../engine/endings.ts";
import type { Tx } from "../../engine/engine.ts";
import type { Form, FormEvent } from "../../engine/form.ts";
import { outcomeOf } from "../../engine/leases.ts";
import { type Lease, leaseToWire } from "../../engine/queue.ts";
import { NO_RETRY, rulesOfPolicy } from "../../engine/retry.ts";
import { getRun } from "../../engine/runs.ts";
import type { EndStatus, Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { type CallServices, prepareCall, recordPlace, reportStep } from "./calls.ts";
import { settingsOf, startCodeRun } from "./definitions.ts";
import { describeCodeRun } from "./describe.ts";
import {
  callFailed,
  type Calls,
  callSucceeded,
  functionFailed,
  takeCalls,
  tellFunction,
  wakeFunction,
} from "./function.ts";
import { childEnded, prepareFork, prepareMove, reopen } from "./going_back.ts";
import { CANCEL_KEY, FUNCTION_KEY, historyOf, succeeded } from "./history.ts";

/** A longer history is left out of the lease, since the worker may still hold most of it. */
const MAX_SENT_BYTES = 8 * KiB;

export function createCodeForm(
  services: CallServices,
): Form<WireLease, HandlerResult | FunctionResult, Calls> {
  return {
    resolve(store, { project, id, version }) {
      const key = findVersion(store, project, id, version);
      if (!key || formOf(store, key) !== "code") return Promise.resolve(undefined);
      return Promise.resolve({
        pin: { form: "code", version: key.version },
        // Its children are found when it calls them.
        children: [],
        checkInput: (input) => checkInput(settingsOf(store, key), input),
        start: (tx, start) => startCodeRun(tx, key, start),
        saveForChild() {},
      });
    },
    startChild(tx, { version }, start) {
      const key = { project: start.lineage.parent!.project, id: start.definitionId, version };
      checkInput(settingsOf(tx.store, key), start.input);
      startCodeRun(tx, key, start);
    },
    reload: () => Promise.resolve({ changed: [], warnings: [], save() {} }),
    prepareFork,
    prepareMove: (...args) => Promise.try(prepareMove, ...args),
    handle,
    hasCleanup,
    rulesOf(store, _run, attempt) {
      const { retry } = store.attempts.retryOf.one(attempt);
      return retry ? rulesOfPolicy(retry) : NO_RETRY;
    },
    whenOverBudget: "fail_run",
    job,
    async interpret(store, { runId }, result) {
      if (!("calls" in result)) return outcomeOf(result);
      const run = getRun(store, runId);
      const calls = await Promise.all(
        result.calls.map((call) => prepareCall(services, store, run, call)),
      );
      return { isPartial: true, detail: { ...result, calls } };
    },
    // Results are found by name, so any version's code can go on with any version's run.
    stepsServedBy: (store, code, version) =>
      formOf(store, code) === "code" && formOf(store, { ...code, version }) === "code"
        ? "all"
        : undefined,
    describe: describeCodeRun,
  };
}

function handle(tx: Tx, run: Run, event: FormEvent<Calls>): void {
  switch (event.kind) {
    case "reported":
      return takeCalls(tx, event.attempt, event.detail!);
    case "reported_late":
      return event.detail?.calls.forEach((call) => reportStep(tx, run.id, call));
    case "attempt_succeeded": {
      const { attempt, output } = event;
      if (attempt.kind === "function") return endRun(tx, run.id, { status: "succeeded", output });
      if (attempt.kind === "sleep") recordPlace(tx, run.id, "function");
      return callSucceeded(tx, attempt, output);
    }
    case "attempt_failed":
      if (event.attempt.kind === "function") return functionFailed(tx, run, event);
      return callFailed(tx, event.attempt, event);
    case "retry_due": {
      const { stepKey, kind, attempt } = event.attempt;
      if (kind === "function") return wakeFunction(tx, run.id);
      const ready = { kind: "step", status: "ready", attempt: attempt + 1 } as const;
      return tellFunction(tx, run.id, stepKey, ready);
    }
    case "admitted": {
      const { stepKey, attempt } = event.attempt;
      return tellFunction(tx, run.id, stepKey, { kind: "step", status: "ready", attempt });
    }
    case "child_ended":
      return childEnded(tx, event.child);
    case "reopened":
      return reopen(tx, run, event);
    case "cleanup_due":
      return tellFunction(tx, run.id, CANCEL_KEY, succeeded("cancel", event.ending.status));
  }
}

/** Only the function knows, so a run that has begun goes back to a worker to find out. */
function hasCleanup(store: Store, { id: runId }: Run, status: EndStatus = "cancelled"): boolean {
  if (status !== "cancelled" && status !== "timed_out") return false;
  const { key } = store.results.newest.get({ runId }) ?? {};
  // A function that has made no call since the cancel has cleaned nothing up.
  if (key !== undefined) return key !== CANCEL_KEY;
  const first = { runId, stepKey: FUNCTION_KEY, attempt: 0 };
  return store.attempts.leaseOf.get(first)?.leaseToken !== undefined;
}

function job(store: Store, lease: Lease): WireLease {
  const { run } = lease;
  const { input, state } = store.runValues.payloads.one({ runId: run.id, takesInput: true });
  const { revision = 0, totalBytes = 0 } = store.results.newest.get({ runId: run.id }) ?? {};
  return {
    ...leaseToWire(lease, input, state),
    history: revision > 0 && totalBytes <= MAX_SENT_BYTES ? historyOf(store, run.id) : [],
    revision,
    generation: run.reopenedSeq ?? 0,
    must_ask: lease.mustAsk,
  };
}
