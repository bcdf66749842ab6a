// Step workflows, as the engine sees them.

import type { Lease as WireLease } from "../../../protocol/replies/leases.ts";
import type { HandlerResult } from "../../../protocol/requests/leases.ts";
import { rfc3339 } from "../../base/clock.ts";
import { sha256 } from "../../base/ids.ts";
import { findVersion } from "../../engine/definitions.ts";
import type { Tx } from "../../engine/engine.ts";
import type { Form, FormEvent, Outcome } from "../../engine/form.ts";
import type { Lease } from "../../engine/queue.ts";
import { rulesOfPolicy } from "../../engine/retry.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { stepsServedBy } from "./compatibility.ts";
import { bodyOf, bodyOfRun } from "./definitions.ts";
import { describeStepRun } from "./describe.ts";
import { childEnded } from "./interpreter/child.ts";
import { attemptFailed, attemptSucceeded, reopen, tryAgain } from "./interpreter/endings.ts";
import { enter, recordCursor, walk } from "./interpreter/walk.ts";
import { prepareStepMove } from "./moving.ts";
import { allResults } from "./results.ts";
import { prepareFork } from "./run_fork.ts";
import { checkInput, childRefs, startStepRun } from "./start.ts";
import { memberAt } from "./step_key.ts";

export const stepForm: Form<WireLease, HandlerResult> = {
  resolve(store, { project, id, version }) {
    const key = findVersion(store, project, id, version);
    return Promise.resolve(
      key && {
        pin: { form: "step", version: key.version },
        children: childRefs(project, bodyOf(store, key)),
        checkInput: (input) => checkInput(bodyOf(store, key), input),
        start: (tx, start) => startStepRun(tx, key, start),
        // A stored version never changes.
        saveForChild() {},
      },
    );
  },
  startChild(tx, { version }, start) {
    const { project = "" } = start.lineage.parent ?? {};
    const key = { project, id: start.definitionId, version };
    // A child's input is made in this command, so it cannot be checked any earlier.
    checkInput(bodyOf(tx.store, key), start.input);
    startStepRun(tx, key, start);
  },
  // A run keeps its version, since its code is in the workers.
  reload: () => Promise.resolve({ changed: [], warnings: [], save() {} }),
  prepareFork,
  prepareMove: (...args) => Promise.try(prepareStepMove, ...args),
  handle,
  hasCleanup: () => false,
  rulesOf(store, run, { kind, rank }) {
    if (kind === "wait") return { maxAttempts: 1, backoffMs: () => 0 };
    const node = bodyOfRun(store, run).steps[run.cursor?.index ?? 0]!;
    return rulesOfPolicy(memberAt(node, rank).task.retry);
  },
  whenOverBudget: "fail_run",
  job,
  interpret: (_store, _attempt, result) => Promise.resolve(outcomeOf(result)),
  stepsServedBy,
  describe: describeStepRun,
};

export function outcomeOf(result: HandlerResult): Outcome {
  if (!("error" in result)) return result;
  const { error } = result;
  const cause = error.class === "retryable" || error.class === "unservable" ? error.class : "fatal";
  return { failure: { cause, error, work: "none" } };
}

function handle(tx: Tx, run: Run, event: FormEvent): void {
  switch (event.kind) {
    case "attempt_succeeded":
      return walk(tx, run, (at) => attemptSucceeded(at, event.attempt, event.output));
    case "attempt_failed":
      return walk(tx, run, (at) => attemptFailed(at, event.attempt, event));
    case "retry_due":
      return walk(tx, run, (at) => tryAgain(at, event.attempt));
    case "child_ended":
      return walk(tx, run, (at) => childEnded(at, event.child));
    case "continued":
      return walk(tx, run, enter);
    case "reopened":
      return walk(tx, run, (at) => reopen(at, event));
    case "ending":
      if (!run.cursor || run.cursor.construct === "end") return;
      return recordCursor(tx, run.id, { index: run.cursor.index, construct: "end" });
    // The engine's own rows say all that there is to say of these.
    case "cleanup_due":
    case "attempt_started":
    case "progress":
    case "reported_late":
  }
}

/** A worker that has said which results it knows is sent only the newer ones. */
function job(store: Store, { id, run, attempt, claim, expiresMs = 0 }: Lease): WireLease {
  const { takesRunInput: takesInput } = attempt;
  const ofRun = store.runValues.payloads.one({ runId: run.id, takesInput });
  const { input } = takesInput ? ofRun : store.attempts.inputOf.one(attempt);
  const known = claim?.knownRevisions;
  const newResults = known &&
    store.results.after.all({ runId: run.id, revision: known.get(run.id) ?? 0 });
  // The run's next lease in this reply need not repeat what this one carries.
  const newest = newResults?.at(-1);
  if (newest) known?.set(run.id, newest.revision);
  return {
    lease_id: id,
    run_id: run.id,
    project: run.project,
    definition_id: run.definitionId,
    definition_version: run.definitionVersion,
    step_key: attempt.stepKey,
    kind: attempt.kind === "agent" ? "agent" : "task",
    attempt: attempt.attempt,
    effect: attempt.effect,
    started: attempt.startedMs !== undefined || undefined,
    expires_at: rfc3339(expiresMs),
    deadline_ms: attempt.timeoutMs,
    idempotency_key: sha256(`${run.id}:${attempt.stepKey}`),
    input: input ?? undefined,
    prior: known ? undefined : allResults(store, run.id),
    new_results: newResults,
    state: ofRun.state ?? {},
    correlation: run.correlation,
    trace_id: run.traceId,
    span_id: attempt.spanId,
    parent_span_id: run.spanId,
  };
}
