// A daemon with a little of everything going on, for the screenshot and the accessibility test.

import { stepsClient, task, waitFor } from "../support/steps.ts";
import { flow } from "./stories.ts";

const DIFF = `--- a/src/invoice.ts
+++ b/src/invoice.ts
@@ -41,4 +41,5 @@ export function totalOf(lines: Line[]) {
   const net = sum(lines);
-  return Math.round(net * 1.2);
+  const tax = roundHalfEven(net * rateOf(country));
+  return net + tax;
 }`;

const QUESTION = `## Merge the fix for invoice rounding?

Tax is now rounded **once per invoice**, not once per line. All 214 tests pass.

| Invoice | Before | After |
| --- | --: | --: |
| Three lines | 119.99 | 120.00 |`;

export const SCENE_FILES = {
  ".raymond/config.toml": '[[schedule]]\nworkflow = "review-change"\ncron = "0 9 29 2 *"\n',
  ...flow(
    "review-change",
    {
      "START.sh": `cp review-change/fix.diff "$RAYMOND_TASK_FOLDER"; echo '<goto>TEST</goto>'`,
      "TEST.sh": `echo 'ok | 214 passed'; echo '<goto>REVIEW</goto>'`,
      "REVIEW.sh": `cat <<'END'
<ask choices="Merge:MERGE,Rework:TEST" timeout="2d" timeout_next="TEST" display_files="fix.diff">${QUESTION}</ask>
END`,
      "MERGE.sh": `echo '<result>Merged</result>'`,
      "fix.diff": DIFF,
    },
    "name: Review a change\ndescription: Tests a change, then asks before it merges.\ndefault_budget: 5",
  ),
  ...flow("expenses", {
    "START.sh":
      `echo '<ask next="FILE" upload_slots="receipt.pdf:application/pdf">Attach the receipt for the hotel.</ask>'`,
    "FILE.sh": `echo '<result>Filed</result>'`,
  }, "name: Expenses\ndescription: Collects a receipt and files it."),
  ...flow("nightly-backup", {
    "START.sh": `echo '<fork next="DUMP">ROTATE</fork>'`,
    "ROTATE.sh": `echo '<result>Rotated</result>'`,
    "DUMP.sh":
      `echo 'Dumping 12 tables'; echo 'pg_dump: error: no space left on device' >&2; exit 1`,
  }, "name: Nightly backup\ndescription: Dumps the database and rotates old copies."),
  ...flow("translate", { "START.sh": "" }, "name: [Translate"),
};

const RESEARCH = {
  limits: { max_cost_usd: 2 },
  steps: [
    { id: "plan", kind: "agent" },
    { id: "gather", kind: "parallel", branches: [task("web"), task("filings"), task("tickets")] },
    {
      id: "read",
      kind: "foreach",
      over: "steps.plan.output.sources",
      concurrency: 2,
      body: { id: "source", kind: "agent", input: "${item}" },
    },
    {
      id: "draft",
      kind: "agent",
      input: { outline: "${steps.plan.output.outline}", audience: "Product team" },
      retry: { max_attempts: 3, initial_ms: 1 },
    },
    task("check_facts"),
    waitFor("approval", { event: "approved", key: "${input.topic}", timeout_ms: 86_400_000 }),
    task("publish"),
  ],
};

const TICKET = {
  steps: [
    {
      id: "classify",
      kind: "agent",
      retry: { max_attempts: 5, initial_ms: 3_600_000, max_ms: 3_600_000 },
    },
    task("reply", { input: { to: "${steps.classify.output.address}" } }),
  ],
};

const usage = (thousands) => ({
  model: "claude-sonnet-4",
  input_tokens: thousands * 1030,
  output_tokens: thousands * 170,
});

/** `beatMs` is how long a unit of the workers' work takes. */
export async function playScene(daemon, beatMs = 0) {
  const steps = stepsClient(daemon);
  await steps.define("market_report", RESEARCH);
  await steps.define("support_ticket", TICKET);
  await steps.define("trial_reminder", [
    { id: "trial", kind: "sleep", ms: 604_800_000 },
    task("mail"),
  ]);
  await steps.define("sync_catalog", [task("fetch")]);
  const take = (run) => steps.lease({ run_id: run.id, worker_id: "worker-1" });
  async function work(run, beats, finish) {
    const lease = await take(run);
    await lease.start();
    await new Promise((resolve) => setTimeout(resolve, beats * beatMs));
    await finish(lease);
  }
  const gives = (output, thousands) => (lease) =>
    lease.complete(output, thousands && { usage: usage(thousands) });
  const limited = (lease) =>
    lease.fail("retryable", { message: "429: rate limited by the provider" });

  const [done, failed, retrying] = await Promise.all(
    [1, 2, 3].map(() => steps.start("support_ticket")),
  );
  await work(done, 1, gives({ address: "billing@example.com" }, 2));
  await work(done, 1, gives("sent"));
  await work(failed, 1, gives({ address: "" }, 3));
  await work(
    failed,
    1,
    (lease) => lease.fail("fatal", { message: "The mail server refused the address: it is empty" }),
  );
  await work(retrying, 1, limited);
  await steps.start("trial_reminder");
  await (await steps.start("sync_catalog")).cancel();

  const report = await steps.start("market_report", { input: { topic: "heat-pumps" } });
  const outline = ["Demand", "Prices", "Competitors"];
  await work(report, 4, gives({ outline, sources: ["a", "b", "c", "d", "e"] }, 6));
  await Promise.all([5, 3, 2].map((beats) => work(report, beats, gives({ found: beats }))));
  await Promise.all([4, 3, 5, 2, 3].map((beats) => work(report, beats, gives("notes", beats * 4))));
  await work(report, 2, limited);
  await work(
    report,
    7,
    gives({ title: "Heat pumps: a cold quarter", words: 1840, sections: outline }, 41),
  );
  await work(report, 3, gives({ claims: 23, doubtful: 0 }));

  const backup = await daemon.start("nightly-backup");
  await backup.ended();
  const review = await daemon.start("review-change");
  const asks = [await review.nextAsk(), await (await daemon.start("expenses")).nextAsk()];
  return { report, failed, backup, review, asks };
}
