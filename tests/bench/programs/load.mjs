import { equal } from "node:assert/strict";

const RUNS = 1000;
const IN_FLIGHT = 64;

/** Prints the figures of `runOnce(n)`, a workflow of three steps that each add 1. */
export async function measure(runOnce) {
  let sent = 0;
  const checked = async () => {
    const n = sent++;
    equal(await runOnce(n), n + 3);
  };
  const batch = async () => {
    const end = sent + RUNS;
    await Promise.all(Array.from({ length: IN_FLIGHT }, async () => {
      while (sent < end) await checked();
    }));
  };
  const timeMs = async (work) => {
    const startedMs = performance.now();
    await work();
    return performance.now() - startedMs;
  };

  // Every engine gets the same warm-up.
  await checked();
  await batch();
  const stepsPerSecond = 3 * RUNS / (await timeMs(batch) / 1000);
  const alone = [];
  for (let round = 0; round < 101; round++) alone.push(await timeMs(checked));
  console.log(JSON.stringify({ stepsPerSecond, aloneMs: alone.sort((a, b) => a - b)[50] }));
}
