// What the engine has told the outside world. It is kept apart from the store, to be held against it.

export function demand(holds, promise, evidence) {
  if (!holds) throw new Error(`${promise}: ${JSON.stringify(evidence)}`);
}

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
    /** By ask id. */
    answers: new Map(),
    /** By event id, which is its payload too. */
    events: new Map(),
    /** By run id, the state that its workers last saved. */
    states: new Map(),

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
      bodies.set(keyOf(attempt), { rootId, outcome: "unknown", wentOn: goesOn && !!last });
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
      bodies.set(keyOf(attempt), { outcome: "done" });
      ledger.outputs.set(attempt.id, output);
    },
    forced(rootId) {
      for (const [key, body] of bodies) if (body.rootId === rootId) bodies.delete(key);
    },
  };
  return ledger;
}
