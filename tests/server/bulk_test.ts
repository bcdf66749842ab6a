import { expect } from "expect";
import { Rayline } from "../../sdk/mod.ts";
import { createStepsWorld, task, waitFor } from "../support/steps.ts";

const idsOf = (runs) => runs.map((run) => run.runId ?? run.id).sort();
const times = (count, make) => Promise.all(Array.from({ length: count }, make));

Deno.test("many runs are cancelled, retried and deleted by the page, after a dry run", async () => {
  await using world = await createStepsWorld();
  const { steps, clock } = world;
  const { runs } = new Rayline({ endpoint: world.url });
  const counts = async () => (await steps.get("/run-summaries?definition_id=many")).body.counts;
  await steps.define("many", [waitFor("first"), waitFor("second")]);
  await steps.define("other", [waitFor("first", { key: "other" })]);
  const many = await times(105, () => steps.start("many"));
  const other = await steps.start("other");

  const planned = await runs.cancelMany({ definitionId: "many", dryRun: true });
  expect([idsOf(planned.done), (await counts()).running]).toEqual([idsOf(many), 105]);

  // A run that takes a step between two pages is still met, and a new one is left out.
  clock.advance(1000);
  const late = await steps.start("many");
  const body = { definition_id: "many", dry_run: false, before: planned.before };
  const { body: first } = await steps.post("/bulk/cancel", body);
  await steps.publish();
  const { body: second } = await steps.post("/bulk/cancel", {
    ...body,
    cursor: first.page.next_cursor,
  });
  expect([first.done.length, second.done.length, second.page.has_more]).toEqual([99, 6, false]);
  expect([(await late.read()).status, (await other.read()).status]).toEqual(["running", "running"]);
  expect(await many[0].journal()).toContainEqual(
    expect.objectContaining({
      payload: expect.objectContaining({ by: expect.any(String), status: "cancelled" }),
    }),
  );

  expect((await runs.retryMany({ definitionId: "many", dryRun: false })).done).toEqual([]);
  const retried = await runs.retryMany({ status: "cancelled", dryRun: false });
  expect([idsOf(retried.done), (await counts()).running]).toEqual([idsOf(many), 106]);

  await runs.cancelMany({ status: "running", dryRun: false });
  expect((await runs.deleteMany({ status: "cancelled", before: "1h", dryRun: false })).done)
    .toEqual([]);
  expect((await runs.deleteMany({ definitionId: "many", dryRun: true })).done).toHaveLength(106);
  expect((await counts()).cancelled).toBe(106);
  expect((await runs.deleteMany({ definitionId: "many", dryRun: false })).done).toHaveLength(106);
  expect(idsOf((await runs.list()).runs)).toEqual([other.id]);
  await runs.delete(other.id);
  expect((await steps.get(`/traces/${other.first.trace_id}`)).status).toBe(404);

  const { body: audit } = await steps.get("/audit?action=delete_run&limit=1000");
  expect(Object.values(audit).flat().map((row) => row.resource).filter(Boolean).sort())
    .toEqual(idsOf([...many, late, other]));
});

Deno.test("a dry run foresees each refusal, and a refusal stops no other run", async () => {
  await using world = await createStepsWorld();
  const { steps } = world;
  const bulk = async (action, body) => {
    const planned = await steps.post(`/bulk/${action}`, { ...body, dry_run: true });
    const real = await steps.post(`/bulk/${action}`, { ...body, dry_run: false });
    expect(planned.body).toEqual({ ...real.body, dry_run: true });
    return real.body;
  };
  await steps.define("send", [task("a", { effect: "at_most_once" })]);
  await steps.define("outer", [{ id: "inner", kind: "subworkflow", definition: "send" }]);
  const begun = await steps.start("send", { title: "Begun" });
  await (await steps.lease()).start();
  const [queued, outer] = [await steps.start("send"), await steps.start("outer")];
  const ofChild = [{ definition_id: "send", message: expect.stringContaining(outer.id) }];

  expect(await bulk("cancel", { definition_id: "send" }))
    .toMatchObject({ done: [{ run_id: queued.id }, { run_id: begun.id }], refused: ofChild });
  expect(await bulk("retry", { status: "cancelled" })).toMatchObject({
    done: [{ run_id: queued.id }],
    refused: [{ run_id: begun.id, title: "Begun", reason: "outcome_unknown" }],
  });
  await outer.cancel();
  expect(await bulk("delete", { definition_id: "send" }))
    .toMatchObject({ done: [{ run_id: begun.id }], refused: ofChild });
  expect((await world.call("DELETE", `/v1/api${queued.path}`)).status).toBe(409);
});

Deno.test("a filter that is missing, blank or misspelt is refused, and deletion is an admin's", async () => {
  const keys = [{ key: "doer", scopes: ["execute", "read"], projects: ["ours"] }];
  await using world = await createStepsWorld({ keys });
  const { runs } = new Rayline({ endpoint: world.url, apiKey: "doer", project: "ours" });
  const refusal = (call) => call.then(() => "accepted", ({ status, body }) => body.field ?? status);
  const bad = {
    status: [{}, { status: "failed" }],
    definition_id: [{ definitionId: "", status: "running" }],
    workflow: [{ workflow: "a", status: "running" }],
    before: [{ status: "running", before: "soon" }],
    dry_run: [{ status: "running", dryRun: undefined }],
    403: [{ status: "running", project: "theirs" }],
  };
  for (const [wanted, filters] of Object.entries(bad)) {
    for (const filter of filters) {
      expect(String(await refusal(runs.cancelMany({ dryRun: false, ...filter })))).toBe(wanted);
    }
  }
  expect(await refusal(runs.deleteMany({ status: "failed", dryRun: true }))).toBe(403);
});
