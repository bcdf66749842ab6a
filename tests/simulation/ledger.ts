// What the engine has told the outside world. It is kept apart from the store, to be held against it.

export function demand(holds, promise, evidence) {
  if (!holds) throw new Error(`${promise}: ${JSON.stringify(evidence)}`);
}

export const FORK_HAS_PAST = "a fork begins as its original was at that step";

/** `log` is told each journal row as it commits. */
export function createLedger(log) {
  const bodies = new Map();
  const keyOf = ({ runId, stepKey }) => `${runId} ${stepKey}`;
  const ledger = {
    /** Errors that no refusal explains. */
    faults: [],
    journal: [],
    rootIds: [],
    /** By attempt id. */
    outputs: new Map(),
    costs: new Map(),
    /** By run and ask id. */
    answers: new Map(),
    /** By run and call, how many more times it may run. */
    permits: new Map(),
    /** By event id, which is its payload too. */
    events: new Map(),
    /** By run id, each `{ stepKey, value }` that its workers saved as its state, oldest first. */
    states: new Map(),
    /** By the id of a fork, its `originalId` and the step that it began `at`. */
    forks: new Map(),

    journalled(entry) {
      ledger.journal.push(entry);
      log(`  ${entry.runId} ${entry.kind} ${JSON.stringify(entry.payload)}`);
    },

    /** With `goesOn` it is a turn that takes up where an earlier one stopped. */
    bodyStarted(attempt, rootId, goesOn = false) {
      const last = bodies.get(keyOf(attempt));
      demand(last?.outcome !== "done", "a finished step does not run again", keyOf(attempt));
      demand(
        attempt.effect !== "at_most_once" || !last || (goesOn && last.outcome === "unfinished"),
        "an at_most_once body starts once unless forced",
        keyOf(attempt),
      );
      const { effect } = attempt;
      bodies.set(keyOf(attempt), { rootId, effect, outcome: "unknown", wentOn: goesOn && !!last });
    },
    /** The body itself said that it failed, which allows another attempt. */
    bodyFailed(attempt) {
      if (bodies.get(keyOf(attempt))?.wentOn) ledger.bodyUnfinished(attempt);
      else bodies.delete(keyOf(attempt));
    },
    /** A turn did some or all of its work, and gave no move. */
    bodyUnfinished: (attempt) =>
      Object.assign(bodies.get(keyOf(attempt)) ?? {}, { outcome: "unfinished" }),
    bodyDone(attempt, output) {
      demand(bodies.get(keyOf(attempt))?.outcome !== "done", "a step ends once", keyOf(attempt));
      bodies.set(keyOf(attempt), { outcome: "done", effect: attempt.effect });
      ledger.outputs.set(attempt.id, output);
    },
    savedState(runId, stepKey, value) {
      ledger.states.set(runId, [...ledger.states.get(runId) ?? [], { stepKey, value }]);
    },
    /** Unless it `isForced`, no `at_most_once` body of the original may start in the fork. */
    forked(id, { originalId, at, isForced }) {
      ledger.rootIds.push(id);
      ledger.forks.set(id, { originalId, at });
      const saved = ledger.states.get(originalId) ?? [];
      ledger.states.set(id, saved.filter(({ stepKey }) => stepKey < at));
      for (const [key, { effect }] of isForced ? [] : [...bodies]) {
        if (effect !== "at_most_once" || !key.startsWith(`${originalId} `)) continue;
        bodies.set(key.replace(originalId, id), { rootId: id, outcome: "unknown" });
      }
    },
    forced(rootId) {
      for (const [key, body] of bodies) if (body.rootId === rootId) bodies.delete(key);
    },
  };
  return ledger;
}
