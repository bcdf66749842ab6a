// Step workflows, as the engine sees them.

import type { Lease as WireLease } from "../../../protocol/replies/leases.ts";
import type { HandlerResult } from "../../../protocol/requests/leases.ts";
import { checkInput, findVersion, formOf } from "../../engine/definitions.ts";
import type { Tx } from "../../engine/engine.ts";
import type { Form, FormEvent } from "../../engine/form.ts";
import { outcomeOf } from "../../engine/leases.ts";
import { type Lease, leaseToWire } from "../../engine/queue.ts";
import { NO_RETRY, rulesOfPolicy } from "../../engine/retry.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { stepsServedBy } from "./compatibility.ts";
import { bodyOf, bodyOfRun } from "./definitions.ts";
import { describeStepRun } from "./describe.ts";
import { childEnded } from "./interpreter/child.ts";
import { attemptFailed, attemptSucceeded, reopen, tryAgain } from "./interpreter/endings.ts";
import { releaseItems } from "./interpreter/members.ts";
import { STAY } from "./interpreter/position.ts";
import { enter, recordCursor, walk } from "./interpreter/walk.ts";
import { prepareStepMove } from "./moving.ts";
import { allResults, stopCollecting } from "./results.ts";
import { prepareFork } from "./run_fork.ts";
import { childRefs, startStepRun } from "./start.ts";
import { memberAt } from "./step_key.ts";

export const stepForm: Form<WireLease, HandlerResult> = {
  resolve(store, { project, id, version }) {
    const key = findVersion(store, project, id, version);
    if (key && formOf(store, key) !== "step") return Promise.resolve(undefined);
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
    if (kind === "wait") return NO_RETRY;
    const node = bodyOfRun(store, run).steps[run.cursor?.index ?? 0]!;
    return rulesOfPolicy(memberAt(node, rank).task.retry);
  },
  whenOverBudget: "fail_run",
  job,
  interpret: (_store, _attempt, result) => Promise.resolve(outcomeOf(result)),
  stepsServedBy,
  describe: describeStepRun,
};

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
    case "item_taken":
      // The same claim may have ended the run.
      if (run.status !== "running" || run.ending) return;
      return walk(tx, run, (at) => (releaseItems(at, 0), STAY));
    case "reopened":
      return walk(tx, run, (at) => reopen(at, event));
    case "ending":
      stopCollecting(tx.store, run.id);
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
function job(store: Store, lease: Lease): WireLease {
  const { run, attempt, claim } = lease;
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
    ...leaseToWire(lease, input, ofRun.state),
    prior: known ? undefined : allResults(store, run.id),
    new_results: newResults,
  };
}
