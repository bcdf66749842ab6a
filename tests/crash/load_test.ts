import { expect } from "expect";
import { crash } from "./crash.ts";
import { crashDocuments } from "./documents.ts";

Deno.test("a daemon killed again and again under mixed load loses nothing and leaves no step", async () => {
  const { runs, bodies, modelRequests } = await crash(4, ["claude"]);
  expect(runs).toBeGreaterThanOrEqual(8);
  expect(bodies).toBeGreaterThan(runs);
  expect(modelRequests).toBeGreaterThan(0);
});

Deno.test("killing the worker and the daemon amid 200 documents repeats no finished or at_most_once step", async () => {
  expect(await crashDocuments(3)).toMatchObject({ kills: 3, workers: 3 });
});
