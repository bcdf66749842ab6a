import { expect } from "expect";
import { scanAnswer } from "../../core/base/tags/mentions.ts";
import { createFolder } from "../support/folder.ts";
import { createWorld } from "../support/world.ts";
import { verdict } from "./testing/trial.ts";

const MENTION = "Two tests are red, so it is too early for `<result>green</result>`.";
const emitted = (text) => scanAnswer(text).tags.tags.map(({ content }) => content);

Deno.test("a tag in a code span inside a sentence is a mention, and yields to a real one", () => {
  for (
    const mention of [
      MENTION,
      "`<goto>A</goto>` would be wrong",
      "Either ``<goto>A</goto>`` or `echo <goto>B</goto>`",
      "まだ 😀 `<goto>A</goto>`",
      "Not yet `<result>two\nlines</result>`",
      "It is too early for\n`<result>green</result>`.",
      "Options I did not take:\n- `<result>green</result>`\n- others",
      "Not these:\n* `<goto>A</goto>`\n1. **`<goto>B</goto>`**\n> `<goto>C</goto>`",
      "| `<goto>A</goto>` | 3 |",
      "`<result>two\nlines</result>` would be wrong",
    ]
  ) {
    expect([mention, emitted(mention)]).toEqual([mention, []]);
    expect(scanAnswer(mention).mentions).not.toEqual([]);
    expect(emitted(`${mention}\n<result>real</result>`)).toEqual(["real"]);
  }
  expect(emitted("I end with a `<result>` tag: <result>real</result>")).toEqual(["real"]);
  expect(emitted("<result>I dropped `<goto>A</goto>`</result>"))
    .toEqual(["I dropped `<goto>A</goto>`"]);
});

Deno.test("a tag counts when alone on its line or in its fence, or outside any code span", () => {
  for (
    const text of [
      "Done:\n\n`<goto>A</goto>`",
      "Done:\r\n  **`<goto>A</goto>`** \r\nThanks",
      "I end with\n`<goto>A</goto>`\nas you asked",
      "Done:\n```xml\n<goto>A</goto>\n```",
      "```xml <goto>A</goto>```",
      "After `make` comes <goto>A</goto> and `ls`",
      "One ` stray, then <goto>A</goto>",
    ]
  ) expect([text, emitted(text)]).toEqual([text, ["A"]]);
  expect(emitted("`<result>run `make` now</result>`")).toEqual(["run `make` now"]);
  expect(emitted("`<result>two\nlines</result>`\nBye")).toEqual(["two\nlines"]);
  expect(emitted("`<fork>A</fork>` `<goto>B</goto>`")).toEqual(["A", "B"]);
});

Deno.test("a mention alone gets a reminder, policy or not, unless the move is forced", async () => {
  const ship = "allowed_transitions: [{ tag: result, payload: green }]";
  await using world = await createWorld({
    "open/START.md": "Fix it",
    "implicit/START.md": `---\n${ship}\n---\nFix it`,
    "forced/START.md": `---\n${ship}\nforce_implicit: true\n---\nFix it`,
    "stubborn/START.md": "Insist",
    "script/START.sh": `echo '${MENTION}'`,
  }, {
    model: ({ prompt }) => /^Fix.*only mentions/s.test(prompt) ? "<result>green</result>" : MENTION,
  });
  const outcomeOf = async (flow) => {
    const before = world.turns.length;
    const { result } = await (await world.start(flow)).ended();
    return [result, world.turns.length - before];
  };
  expect(await outcomeOf("open")).toEqual(["green", 2]);
  expect(await outcomeOf("implicit")).toEqual(["green", 2]);
  expect(await outcomeOf("forced")).toEqual(["green", 1]);
  expect(await outcomeOf("stubborn")).toEqual([expect.stringContaining("after 2 reminders"), 3]);
  expect(await outcomeOf("script")).toEqual(["green", 0]);
});

Deno.test("ray test reads a scripted reply's mention as a run does", async () => {
  using folder = createFolder({ "flow/START.md": "Fix it" });
  const replies = [MENTION, { text: "<result>red</result>", prompt_contains: "only mentions" }];
  const test = JSON.stringify({ replies: { START: replies }, expect: { result: "red" } });
  expect(await verdict(folder, test)).toBe("passed");
});
