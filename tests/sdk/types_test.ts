import { expect } from "expect";
import { pathToFileURL } from "node:url";
import { createFolder } from "../support/folder.ts";
import { inRepository } from "../support/ray.ts";

const GOOD = Deno.readTextFileSync(inRepository("tests/sdk/typed_workflow.ts"))
  .replace("../../dist/sdk.js", pathToFileURL(inRepository("dist/sdk.js")).href);

const MISTAKES = [
  "prior.chek.output;",
  "prior.check.output.idd;",
  "prior.close;",
  "prior.rest;",
  "prior.quotes.rail;",
  "prior.air;",
  "is<number>(prior.maybe.output);",
  "is<number>(prior.risky.output);",
  "is<number>(prior.quotes.sea.output);",
  "is<string[]>(prior.picks.outputs);",
  "is<string[]>(prior.polls.outputs);",
  "prior.paid.output.eur;",
  "prior.weight.output.lb;",
  'prior.sign.output.choice === "maybe";',
  "prior.note.output.value;",
  "_input.missing;",
  "runLocal(plain, { input: 1 });",
  `weigh.step("again", () => 1, { effect: "at_most_once", stepTimeout: 1 });`,
];

async function check(source) {
  using folder = createFolder({ "flow.ts": source });
  const { success, stderr } = await new Deno.Command(Deno.execPath(), {
    args: ["check", "--config", inRepository("deno.json"), folder.path("flow.ts")],
    env: { NO_COLOR: "1" },
  }).output();
  return { success, report: new TextDecoder().decode(stderr) };
}

Deno.test("the built types carry each result into prior, and fault the mistakes and nothing else", async () => {
  const bad = GOOD.replace("// Mistakes go here.", MISTAKES.join("\n"));
  const { success, report } = await check(bad);

  const lines = bad.split("\n");
  const faulted = [...report.matchAll(/flow\.ts:(\d+):/g)].map(([, n]) => lines[n - 1].trim());
  expect(success).toBe(false);
  expect(report).toContain(`Found ${MISTAKES.length} errors`);
  expect(faulted).toEqual(MISTAKES);
});
