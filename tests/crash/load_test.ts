import { expect } from "expect";
import { HAS_POSTGRES } from "../support/postgres.ts";
import { canConfine } from "../support/sandbox.ts";
import { crash, missingFrom } from "./crash.ts";
import { crashDocuments } from "./documents.ts";

Deno.test("a daemon and a worker killed under mixed load lose nothing and leave no step", async () => {
  const store = HAS_POSTGRES ? "postgres" : "sqlite";
  const round = { seed: 1, kills: 3, store, agent: { backend: "claude" } };
  expect(missingFrom(await crash(round), round)).toEqual([]);
});

Deno.test("power cuts under mixed load lose nothing that was acknowledged", {
  ignore: !canConfine,
}, async () => {
  const round = { seed: 2, kills: 5, losesPower: true };
  expect(missingFrom(await crash(round), round)).toEqual([]);
});

Deno.test("a power cut shows up a store that does not sync", { ignore: !canConfine }, async () => {
  const plant = (bundle) => bundle.replaceAll("synchronous = FULL", "synchronous = OFF");
  const round = { seed: 3, kills: 1, store: "sqlite", losesPower: true, kinds: ["batch"], plant };
  await expect(crash(round))
    .rejects.toThrow("was acknowledged, and is gone");
});

Deno.test("killing the worker and the daemon amid 200 documents repeats no finished or at_most_once step", async () => {
  expect(await crashDocuments(3)).toMatchObject({ kills: 3, workers: 3 });
});
