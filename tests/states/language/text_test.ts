import { expect } from "expect";
import { parseDuration } from "../../../core/base/duration.ts";
import { reminderPrompt } from "../../../core/forms/state/language/policy.ts";
import { render } from "../../../core/forms/state/language/template.ts";

Deno.test("rendering fills exact placeholders that have a value, in one pass", () => {
  const variables = new Map([["a", "{{b}} $&"], ["b", ""]]);
  expect(render("{{a}}|{{b}}|{{{b}}}|{{ a }}|{{constructor}}", variables))
    .toBe("{{b}} $&||{}|{{ a }}|{{constructor}}");
});

Deno.test("a duration is a positive sum of numbers with units", () => {
  expect(["250ms", "1.1s", "2h15m", ".5d", "0m1s", "3650d"].map(parseDuration))
    .toEqual([250, 1100, 8_100_000, 43_200_000, 1000, 315_360_000_000]);
  for (
    const text of ["", "7", "s", "0s", "-1s", "1h 5m", "1H", "1w", "1e3s", "3651d", "9".repeat(1e6)]
  ) {
    expect(parseDuration(text)).toBeUndefined();
  }
});

Deno.test("a reminder repeats the prompt, then the problem, then each allowed tag", () => {
  const reminder = reminderPrompt("Judge the pie", [
    { tag: "call", target: "TASTE", attributes: { return: "VOTE", input: 'a "slice"' }, line: 1 },
    { tag: "result", payload: "WON", attributes: {}, line: 2 },
    { tag: "ask", attributes: {}, line: 3 },
  ], "no tag");
  expect(reminder).toMatch(/^Judge the pie\n.*no tag.*exactly one/s);
  expect(reminder.split("\n").slice(-3)).toEqual([
    `1. <call return="VOTE" input='a "slice"'>TASTE</call>`,
    "2. <result>WON</result>",
    `3. <ask next="...">...</ask>`,
  ]);
});
