import { expect } from "expect";
import { simulate } from "./simulate.ts";

const SEEDS = Array.from({ length: 16 }, (_, index) => index + 1);

Deno.test("random workflows keep every promise through stalls, repeats, failed commits and restarts", async () => {
  const told = [];
  const journal = [];
  for (const seed of SEEDS) {
    journal.push(...(await simulate(seed, { log: (line) => told.push(line) })).journal);
  }

  // A simulation that no longer gets anywhere would pass too.
  const happened = told.join("\n") + JSON.stringify(journal);
  const missing = [
    /^restart$/m,
    /the commit failed/,
    /^answer \S+$/m,
    /^answer .*is not waiting/m,
    /^retry .*\(repeat\)$/m,
    /^retry .*\(refuse\): .*outcome is unknown/m,
    /^complete .*no longer this lease's/m,
    /went silent/,
    /child run workflow_/,
    /"rest":"join"/,
    /"rest":"sleep"/,
    /"rest":"wait"/,
    /"reason":"outcome_unknown"/,
    /"event_id":"event-/,
    /"construct":"foreach"/,
    /"status":"cancelled"/,
  ].filter((sign) => !sign.test(happened));
  expect(missing).toEqual([]);
});

Deno.test("a seed replays command for command", async () => {
  const replay = async () => {
    const told = [];
    await simulate(99, { log: (line) => told.push(line) });
    return told;
  };
  expect(await replay()).toEqual(await replay());
});
