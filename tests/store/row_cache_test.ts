import { expect } from "expect";
import { openStore } from "../../core/store/store.ts";
import { createFolder } from "../support/folder.ts";

const KEY = { id: "a", runId: "a" };
const PLACE = { project: "p", definitionId: "w", definitionVersion: 1, rootId: "a", depth: 0 };
const RUN = { id: "a", form: "step", ...PLACE, correlation: {}, traceId: "t", spanId: "s" };
const append = (store) => store.journal.append.run({ ...KEY, kind: "k", payload: {}, nowMs: 1 });
const seen = ({ runs, journal }) => [runs.byId.get(KEY), journal.last.one(KEY)];

Deno.test("after each kind of write, the run that is recalled is the one in the file", async () => {
  using folder = createFolder();
  using store = openStore(folder.path("runs.db"), { isSoleWriter: true });
  using file = openStore(folder.path("runs.db"), { readOnly: true });
  const { runs } = store;
  const writes = {
    add: () => runs.add({ ...RUN, idempotencyKey: "once" }, 1),
    append: () => append(store),
    countStep: () => runs.countStep.run(KEY),
    charge: () => runs.charge.run({ ...KEY, costUsd: 0.1, unpricedModel: "m" }),
    move: () => runs.move.run({ ...KEY, cursor: { index: 1, construct: "task" }, nowMs: 2 }),
    setCursor: () => runs.setCursor.run({ ...KEY, cursor: { index: 2, construct: "end" } }),
    setMaxCost: () => runs.setMaxCost.run({ ...KEY, maxCostUsd: 3 }),
    setVersion: () => runs.setVersion.run({ ...KEY, version: 2, cursor: { index: 0 } }),
    setHeld: () => runs.setHeld.run({ ...KEY, deadlineMs: 9, heldSinceMs: 2 }),
    beginCleanup: () => runs.beginCleanup.run({ ...KEY, ending: { status: "failed" }, nowMs: 3 }),
    setCleanup: () => runs.setCleanup.run({ ...KEY, status: "running" }),
    endCleanup: () => runs.endCleanup.run({ ...KEY, status: "succeeded" }),
    end: () => runs.end.run({ ...KEY, status: "failed", error: "no", nowMs: 3 }),
    reopen: () => runs.reopen.run({ ...KEY, maxSteps: 9, nowMs: 4 }),
    freeKey: () => runs.freeKey.run(KEY),
    deleteRows: () => store.upkeep.deleteRowsOfRun("a", 1),
    delete: () => runs.delete.run(KEY),
  };
  const updates = Object.keys(runs).filter((name) => /^(UPDATE|DELETE)/.test(runs[name].sql));
  expect(Object.keys(writes)).toEqual(expect.arrayContaining(updates));

  for (const [name, write] of Object.entries(writes)) {
    await store.transact(write);
    const inFile = seen(file);
    // The engine does not read this column, so it need not be recalled.
    for (const run of [inFile[0], runs.byId.get(KEY)]) delete run?.reopenedSeq;
    expect([name, seen(store)]).toEqual([name, inFile]);
  }
});

Deno.test("what was undone, or changed by another process, is not recalled", async () => {
  using folder = createFolder();
  using store = openStore(folder.path("runs.db"));
  using other = openStore(folder.path("runs.db"));
  const step = (one) => (one.runs.countStep.run(KEY), append(one));
  const counts = () => [store.runs.byId.one(KEY).stepsUsed, store.journal.last.one(KEY).seq];
  await store.transact(() => (store.runs.add(RUN, 1), append(store)));

  const [, after] = await Promise.allSettled([
    store.transact(() => {
      step(store);
      throw new Error("changed my mind");
    }),
    store.transact(counts),
  ]);
  expect(after.value).toEqual([0, 0]);

  await other.transact(() => step(other));
  expect(counts()).toEqual([1, 1]);
  expect(await store.transact(counts)).toEqual([1, 1]);
});

Deno.test("the journal's ordinals are not used again once its last rows are deleted", async () => {
  using folder = createFolder();
  using store = openStore(folder.path("runs.db"));
  const lastOrdinals = [];
  for (let round = 0; round < 3; round++) {
    await store.transact(() => (store.runs.add(RUN, 1), append(store), append(store)));
    lastOrdinals.push(store.outbox.range.one({ after: 0 }).last);
    await store.transact(() => store.runs.delete.run(KEY));
  }
  expect(lastOrdinals).toEqual([2, 4, 6]);
  expect(store.outbox.backlog.one().count).toBe(0);
});

Deno.test("a new run's values and results are recalled as the file has them", async () => {
  using folder = createFolder();
  using store = openStore(folder.path("runs.db"), { isSoleWriter: true });
  using file = openStore(folder.path("runs.db"), { readOnly: true });
  const { runs, runValues, results } = store;
  const read = ({ runValues, results }) => [
    ["input", "state"].map((name) => runValues.byName.get({ ...KEY, name })),
    [true, false].map((is) => runValues.payloads.one({ ...KEY, takesInput: is, takesOutput: !is })),
    results.newest.get(KEY),
    ["a", "absent"].map((key) => results.byKey.get({ ...KEY, key })),
    [0, 2].map((revision) => results.after.all({ ...KEY, revision })),
  ];
  const set = (key, value) => () => results.set.run({ ...KEY, key, value });
  const usual = [
    () => runs.add(RUN, 1),
    ...Object.entries({ input: null, state: { é: 1 }, output: [0] })
      .map(([name, value]) => () => runValues.set.run({ ...KEY, name, value })),
    set("a", { output: "é" }),
    set("b", {}),
    set("a", { output: "\u{1f600} again" }),
  ];
  const rare = [
    set("large", { output: "x".repeat(5000) }),
    () => runValues.set.run({ ...KEY, name: "state", value: { large: "x".repeat(5000) } }),
    () => results.amend.run({ ...KEY, key: "a", value: {} }),
    () => results.delete.run({ ...KEY, key: "a" }),
  ];
  for (const last of rare) {
    for (const write of [...usual, last, set("c", {}), () => runs.delete.run(KEY)]) {
      await store.transact(write);
      expect(read(store)).toEqual(read(file));
    }
  }
});
