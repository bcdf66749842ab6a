import { expect } from "expect";
import { featuresOf, simulate } from "./simulate.ts";

const MAX_SEEDS = 200;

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

/** Each fault, the promise that it breaks, how it is planted, and what a seed needs to meet it. */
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
    "hasLimits",
  ],
  [
    "a rate forgets its starts",
    /no limit is passed/,
    ({ store }) => skip(store.limitPlaces.addStart),
    "hasLimits",
  ],
  [
    "spend is not added to its limit",
    /no limit is passed/,
    ({ store }) => skip(store.limitPlaces.setSpend),
    "hasLimits",
  ],
  [
    "the steps of a run that is stopped keep their places",
    /no place leaks/,
    ({ store }) => wrap(store.limitPlaces.freeOfSteps, "all", () => []),
    "hasLimits",
  ],
  [
    "a place is freed and nobody is woken",
    /nothing starves/,
    ({ store }) => wrap(store.limitPlaces.free, "all", (real, holder) => (real(holder), [])),
    "hasLimits",
  ],
  [
    "the last to join a queue is served first",
    /nothing starves/,
    ({ store: { limitQueues: { waiters } } }) =>
      wrap(waiters, "one", (_real, of) => waiters.all({ ...of, limit: 1000 }).at(-1)),
    "hasLimits",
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
    "hasTwin",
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
    "hasCode",
    "isLong",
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
    "hasCode",
    "isLong",
  ],
  [
    "a run ends without its clean-up",
    /cleans up at every ending/,
    ({ forms }) => wrap(forms.state, "hasCleanup", () => false),
  ],
  [
    "a charge is left out of the sums of spend",
    /costs add up/,
    ({ store }) => wrap(store.spend.add, "run", (real, spent) => spent.usd > 0.2 || real(spent)),
  ],
  [
    "a step run's ask loses its answer",
    /nothing acknowledged is lost/,
    ({ store }) =>
      wrap(
        store.attempts.end,
        "run",
        (real, end) => real(end.output?.text ? { ...end, output: { text: "" } } : end),
      ),
  ],
  [
    "a function is not given its ask's answer",
    /a function is given what was answered/,
    ({ forms }) =>
      onEvent(
        forms.code,
        "attempt_succeeded",
        (pass, event) => pass(event.output?.text ? { ...event, output: { text: "" } } : event),
      ),
    "hasCode",
  ],
  [
    "a fork overlooks the at_most_once steps that have run",
    /at_most_once body starts once/,
    ({ store }) => wrap(store.checkpoints.onceSteps, "all", () => []),
    "hasForks",
  ],
  [
    "a fork lacks the results before its step",
    /a fork begins as its original was/,
    ({ store }) => wrap(store.results.copy, "count", (_real, { first, last }) => last - first + 1),
    "hasForks",
    "isLong",
  ],
  [
    "a fork's first state loses its input",
    /a fork begins as its original was/,
    ({ forms }) =>
      wrap(
        forms.state,
        "prepareFork",
        (real, store, run, { at }) => real(store, run, { at, input: "another" }),
      ),
    "hasForks",
  ],
  [
    "a permission that was given once is not used up",
    /only as often as it was allowed/,
    ({ store }) => skip(store.permissions.delete),
    "hasPermissions",
    "isLong",
  ],
  [
    "an always allows every call",
    /only as often as it was allowed/,
    ({ store }) => wrap(store.permissions.allowedAlways, "get", (_real, { runId }) => ({ runId })),
    "hasPermissions",
  ],
  [
    "a webhook forgets the deliveries that it has seen",
    /a delivery acts once/,
    ({ store }) => wrap(store.deliveries.markSeen, "count", () => 1),
    "hasWebhook",
  ],
  [
    "a delivery's rule acts without a record, and so again after a restart",
    /a delivery acts once/,
    ({ store }) => skip(store.deliveries.insertAction),
    "hasWebhook",
    "isLong",
  ],
  [
    "a worker that was given up for lost keeps its lease",
    /a lost worker is fenced/,
    ({ store }) =>
      wrap(store.leases.byId, "get", (real, lease) => {
        const attempt = real(lease);
        const wasLost = attempt?.queue && attempt.endedMs && !attempt.isEndedByLease;
        return wasLost ? { ...attempt, endedMs: undefined, processGroup: 2 } : attempt;
      }),
    "hasWorkers",
  ],
  [
    "an agent's next step goes to any worker",
    /an agent stays with its files/,
    ({ store }) => skip(store.queue.place),
    "hasWorkers",
  ],
];

// The search for their seeds takes a minute in all, so the usual tests plant only the first.
const planted = Deno.env.get("FAULTS") === "all" ? FAULTS : FAULTS.slice(0, 1);

for (const [fault, promise, plant, ...needs] of planted) {
  Deno.test(`the simulation notices that ${fault}, and names the seed`, async () => {
    let failure;
    let seed = 0;
    // With some seeds, a fault breaks another promise first.
    for (let tries = 0; !promise.test(failure?.message) && tries < MAX_SEEDS; tries++) {
      do seed++; while (!needs.every((feature) => featuresOf(seed)[feature]));
      await simulate(seed, { plant }).catch((error) => failure = error);
    }
    expect(failure?.message).toMatch(promise);
    expect(failure.message).toContain(`deno task simulate --seed ${seed}`);
  });
}
