import { expect } from "expect";
import { crash } from "./crash.ts";

Deno.test("a daemon killed again and again under mixed load loses nothing and leaves no step", async () => {
  const { runs, bodies, modelRequests } = await crash(4, ["claude"]);
  expect(runs).toBeGreaterThanOrEqual(8);
  expect(bodies).toBeGreaterThan(runs);
  expect(modelRequests).toBeGreaterThan(0);
});
