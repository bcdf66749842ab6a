import { expect } from "expect";
import { featuresOf, simulate } from "./simulate.ts";

const SEEDS = Array.from({ length: 60 }, (_, index) => index + 1)
  .filter((seed) => seed <= 12 || featuresOf(seed).isLong);

Deno.test("random workflows keep every promise through stalls, repeats, failed commits and restarts", async () => {
  let happened = "";
  for (const seed of SEEDS) happened += (await simulate(seed)).join("\n");

  // A simulation that no longer gets anywhere would pass too.
  const missing = [
    /^restart$/m,
    /disk I\/O error/,
    /the command was undone/,
    /^answer \S+$/m,
    /^answer .*is not waiting/m,
    /^retry \S+ by force$/m,
    /^retry .*outcome is unknown/m,
    /^retry .*nothing in it is paused/m,
    /^resume \S+$/m,
    /^complete .*no longer this lease's/m,
    /is not allowed in this state/,
    /"is_reminder":true/,
    /went silent/,
    /^progress .*"leave":"waiting"/m,
    /^end the function .*"output"/m,
    /child run workflow_/,
    /"rest":"join"/,
    /"rest":"sleep"/,
    /"rest":"wait"/,
    /"reason":"outcome_unknown"/,
    /"event_id":"event-/,
    /"construct":"foreach"/,
    /"status":"cancelled"/,
    /run_cleanup_ended {"status":"succeeded"/,
    /run_cleanup_ended {"status":"failed"/,
    /^retry .*has cleaned up/m,
    /^answer n\d$/m,
    /^answer c\d_\d$/m,
    /^fork workflow_\S+ at \S+$/m,
    /^fork run_\S+ at n\d$/m,
    /^fork run_\S+ at c\d_\d/m,
    /^fork .*may repeat at_most_once/m,
    /^look for permission/m,
    /^begin a state on w1$/m,
    /worker \\"w\d\\" went silent/,
    /^dispatch$/m,
  ].filter((sign) => !sign.test(happened));
  expect(missing).toEqual([]);
});
