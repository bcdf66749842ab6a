import { expect } from "expect";
import { simulate } from "./simulate.ts";
import { NO_TRACE } from "./story.ts";

const MAX_SEEDS = 100;

function wrap(owner, name, change) {
  const real = owner[name];
  owner[name] = (...args) => change(real, ...args);
}
/** Changes how a form takes one kind of event. `pass` gives it an event as usual. */
function onEvent(form, kind, change) {
  wrap(form, "handle", (real, tx, run, event) => {
    const pass = (given = event) => real(tx, run, given);
    return event.kind === kind ? change(pass, event, run) : pass();
  });
}

const skip = (query) => wrap(query, "run", () => 0);

/** Each fault, the promise that it breaks, and how it is planted. */
const FAULTS = [
  [
    "a failed commit is acknowledged",
    /nothing acknowledged is lost/,
    ({ store }) =>
      wrap(store, "transact", (real, work) => {
        let value;
        return real(() => value = work()).catch((error) => value ?? Promise.reject(error));
      }),
  ],
  [
    "a step's output is not saved",
    /nothing acknowledged is lost/,
    ({ store }) =>
      wrap(store.attempts.end, "run", (real, end) => real({ ...end, output: undefined })),
  ],
  [
    "a journal row is dropped",
    /nothing acknowledged is lost/,
    ({ store }) =>
      wrap(store.journal.append, "run", (real, row) => row.kind === "step_leased" || real(row)),
  ],
  [
    "upkeep takes a row from a live journal",
    /a journal has no gaps/,
    ({ store, forms }) =>
      onEvent(forms.step, "attempt_succeeded", (pass, _event, run) => {
        store.upkeep.deleteRowsOfRun(run.id, 1);
        pass();
      }),
  ],
  [
    "an answered ask stays open",
    /one thing will move an agent|ended run holds/,
    ({ store }) => skip(store.waits.delete),
  ],
  [
    "an event's id is forgotten",
    /an event is taken once/,
    ({ store }) => wrap(store.events.seen, "get", () => undefined),
  ],
  [
    "a wait overlooks parked events",
    /came before its wait/,
    ({ store }) => wrap(store.events.oldestParked, "get", () => undefined),
  ],
  [
    "a step run's retry always forces",
    /at_most_once body starts once/,
    ({ forms }) =>
      onEvent(
        forms.step,
        "reopened",
        (pass, event) => pass({ ...event, unknownOutcome: "repeat" }),
      ),
  ],
  [
    "a failed attempt forgets that it may have acted",
    /at_most_once body starts once/,
    ({ store }) =>
      wrap(store.attempts.end, "run", (real, end) => real({ ...end, mayHaveActed: false })),
  ],
  [
    "spend is not added to the run",
    /costs add up/,
    ({ store }) =>
      wrap(store.runs.charge, "run", (real, charge) => real({ ...charge, costUsd: 0 })),
  ],
  [
    "an ended run keeps its timers",
    /an ended run holds nothing/,
    ({ store }) => skip(store.timers.deleteOfRun),
  ],
  [
    "a cancel spares the children",
    /an ended run holds nothing/,
    ({ store }) => wrap(store.runs.runningDescendants, "all", () => []),
  ],
  [
    "a parent is not told of its child's end",
    /something will move/,
    ({ forms }) => onEvent(forms.step, "child_ended", () => {}),
  ],
  [
    "a clean-up does not wait for the steps that were stopped",
    /a clean-up runs alone/,
    ({ store }) => wrap(store.queue.withProcess, "get", () => undefined),
  ],
  [
    "a clean-up's failure becomes the run's",
    /does not change how its run ends/,
    ({ store }) =>
      wrap(store.runs.end, "run", (real, end) => {
        const hasFailed = store.runs.byId.get(end).cleanupStatus === "failed";
        real(hasFailed ? { ...end, status: "failed" } : end);
      }),
  ],
  [
    "a limit overlooks one of the places that are taken",
    /no limit is passed/,
    ({ store }) =>
      wrap(store.limitPlaces.count, "one", (real, of) => ({ count: real(of).count - 1 })),
  ],
  [
    "a rate forgets its starts",
    /no limit is passed/,
    ({ store }) => skip(store.limitPlaces.addStart),
  ],
  [
    "spend is not added to its limit",
    /no limit is passed/,
    ({ store }) => skip(store.limitPlaces.setSpend),
  ],
  [
    "the steps of a run that is stopped keep their places",
    /no place leaks/,
    ({ store }) => wrap(store.limitPlaces.freeOfSteps, "all", () => []),
  ],
  [
    "a place is freed and nobody is woken",
    /nothing starves/,
    ({ store }) => wrap(store.limitPlaces.free, "all", (real, holder) => (real(holder), [])),
  ],
  [
    "the last to join a queue is served first",
    /nothing starves/,
    ({ store: { limitQueues: { waiters } } }) =>
      wrap(waiters, "one", (_real, of) => waiters.all({ ...of, limit: 1000 }).at(-1)),
  ],
  [
    "a join does not wait",
    /goes where its move said/,
    ({ store }) => wrap(store.agents.anyUnendedOfJoin, "get", () => undefined),
  ],
  [
    "a restart overlooks interrupted states",
    /every run can finish/,
    ({ store }) => wrap(store.queue.withProcess, "all", () => []),
  ],
  [
    "a write is spared because its cache has outlived a rollback",
    /a lease brings what came before it/,
    ({ store }) => {
      const written = new Set();
      wrap(store.runValues.set, "run", (real, row) => {
        const text = JSON.stringify(row);
        if (row.name !== "state" || !written.has(text)) real(row);
        written.add(text);
      });
    },
  ],
  [
    "a count in memory outlives its rollback",
    /undone leaves no trace/,
    ({ store }) => {
      let count = 0;
      wrap(
        store.timers.set,
        "run",
        (real, timer) => real({ ...timer, dueMs: timer.dueMs + count++ }),
      );
    },
  ],
  [
    "a run is recalled without its last move",
    /recalls only what is in its file/,
    ({ store }) =>
      wrap(store.runs.byId, "get", (real, key) => real(key) && { ...real(key), updatedMs: 0 }),
  ],
  [
    "a function that leaves as news comes is not woken",
    /something will move a running run/,
    ({ forms }) =>
      onEvent(
        forms.code,
        "reported",
        (pass, event) => pass({ ...event, detail: { ...event.detail, revision: 1e9 } }),
      ),
  ],
  [
    "a function's lost at_most_once step is tried again",
    /at_most_once body starts once/,
    ({ forms }) =>
      onEvent(forms.code, "attempt_failed", (pass, event) => {
        if (event.decision.kind !== "outcome_unknown") return pass();
        pass({ ...event, decision: { kind: "retry" } });
        pass({ kind: "retry_due", attempt: event.attempt });
      }),
  ],
];

for (const [fault, promise, plant] of FAULTS) {
  Deno.test(`the simulation notices that ${fault}, and names the seed`, async () => {
    let failure;
    let seed = 0;
    // Every third seed has limits, and every fifth a code workflow.
    const needsLimits = /limit is|leaks|starves/.test(promise.source);
    const stride = needsLimits ? 3 : fault.startsWith("a function") ? 5 : 1;
    while (!failure && seed < MAX_SEEDS) {
      await simulate(seed += stride, { plant, hasTwin: promise.test(NO_TRACE) }).catch((error) =>
        failure = error
      );
    }
    expect(failure?.message).toMatch(promise);
    expect(failure.message).toContain(`deno task simulate --seed ${seed}`);
  });
}
