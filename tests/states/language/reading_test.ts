import { expect } from "expect";
import { allowing, expectRejected, move, read } from "./reader.ts";

Deno.test("each tag takes its own attributes and ignores unknown ones", async () => {
  const all = `input="{{input}}" mood="calm"`;
  const to = { state: "KNEAD.sh", input: "{{input}}" };
  expect(await move(`<goto ${all}> KNEAD\n</goto>`)).toEqual({ kind: "goto", to });
  expect(await move(`<reset ${all} cd="oven" task="new">KNEAD</reset>`)).toEqual({
    kind: "reset",
    to,
    cd: "oven",
    newTask: true,
  });
  for (const kind of ["call", "function"]) {
    expect(await move(`<${kind} ${all} return="BAKE">KNEAD</${kind}>`)).toEqual({
      kind,
      to,
      returnState: "BAKE.md",
    });
  }
  expect(await move(`<reset input="" cd="" task="inherit">BAKE</reset>`))
    .toEqual({ kind: "reset", to: { state: "BAKE.md" }, newTask: false });
});

Deno.test("a result is trimmed only from a prompt, and a question never", async () => {
  expect((await move("<result> a </result>")).payload).toBe(" a ");
  expect((await move("<result> a </result>", { frontmatter: "" })).payload).toBe("a");
  expect((await move(`<ask next="BAKE"> a </ask>`, { frontmatter: "" })).ask.question).toBe(" a ");
});

Deno.test("bad output says what was wrong", async () => {
  await expectRejected("bad_output", {
    "done": "no transition tag",
    "<result><goto>BAKE</goto></result>": "2 transition tags (<result>, <goto>)",
    '<fork next="BAKE">KNEAD</fork><result></result>': "2 transition tags",
    "<goto> </goto>": "empty target",
    '<call-workflow return="BAKE"></call-workflow>': "empty target",
    "<goto>BAKED</goto>": "Did you mean BAKE.md?",
    "<function>BAKE</function>": "no return",
    '<call return="GONE">BAKE</call>': '"GONE"',
    '<call-workflow return="GONE">../Pantry</call-workflow>': '"GONE"',
    "<fork>BAKE</fork>": "no next",
    "<fork-workflow>../Pantry</fork-workflow>": "no next",
    '<reset cd="a\0">BAKE</reset>': "NUL",
    ["<goto>A</goto>".repeat(10_001)]: "10000",
  });
});

Deno.test("a problem quotes little of the output, and no control characters", async () => {
  const { problem } = await read(`<goto>\x1b[2J${"x".repeat(100_000)}</goto>`);
  expect(problem.length).toBeLessThan(500);
  expect(problem).not.toContain("\x1b");
});

Deno.test("entering a workflow renders the input and hands over the scope to pin", async () => {
  const tag =
    `<function-workflow return="BAKE" cd="x" input="{{input}}!">../Pantry</function-workflow>`;
  const reading = await read(tag);
  expect(reading.move).toEqual({
    kind: "function",
    to: { scope: "Pantry", locator: "../Pantry", state: "START.sh", input: "rye!" },
    returnState: "BAKE.md",
    cd: "x",
  });
  expect(reading.scopes).toMatchObject([{ location: "Pantry" }]);
  expect(await read("<reset-workflow>./BAKE</reset-workflow>"))
    .toMatchObject({
      move: { kind: "reset", to: { scope: "home", state: "BAKE.md" } },
      scopes: [],
    });
});

Deno.test("placeholders cannot blow a short output up", async () => {
  const tag = `<reset-workflow input="${"{{input}}".repeat(1000)}">../Pantry</reset-workflow>`;
  await expectRejected("bad_output", { [tag]: "32 MiB" }, { input: "x".repeat(1_000_000) });
});

Deno.test("a workflow that cannot be entered pauses the agent", async () => {
  await expectRejected("refused", {
    "<reset-workflow>../Cellar</reset-workflow>": '"../Cellar"',
    "<reset-workflow>../Pantry/GONE</reset-workflow>": '"GONE"',
    "<call-workflow>../Pantry</call-workflow>": "no return",
  });
});

Deno.test("naming a helper file widens the scope", async () => {
  expect(await read('<call return="recipe.txt">BAKE</call>')).toMatchObject({
    move: { returnState: "recipe.txt" },
    scopes: [{ location: "home", states: { "recipe.txt": { type: "prompt" } } }],
  });
  expect((await read("<reset-workflow>./recipe.txt</reset-workflow>")).scopes).toHaveLength(1);
  expect((await read("<goto>BAKE</goto>")).scopes).toEqual([]);
});

Deno.test("an ask keeps its own question, above what the script wrote", async () => {
  const questionWith = async (data) =>
    (await move('<ask next="BAKE">Ship?</ask>', { data })).ask.question;
  expect(await questionWith("2 tests failed\n")).toBe("Ship?\n\n2 tests failed\n");
  expect(await questionWith("")).toBe("Ship?");
});

Deno.test("RAY_OUTPUT is carried verbatim by the one tag", async () => {
  const data = " {{input}} <goto>X</goto>\n";
  expect((await move("<result>a</result>", { data })).payload).toBe(data);
  expect((await move('<ask next="BAKE"> </ask>', { data })).ask.question).toBe(data);
  expect((await move('<reset-workflow input="a">../Pantry</reset-workflow>', { data })).to.input)
    .toBe(data);
  expect((await move('<fork next="BAKE">KNEAD</fork>', { data })).children[0].to.input).toBe(data);
  await expectRejected("bad_output", { "<fork>KNEAD</fork><goto>BAKE</goto>": "RAY_OUTPUT" }, {
    data,
  });
});

Deno.test("an attribute of ours on a tag that does not take it is bad output", async () => {
  await expectRejected("bad_output", {
    '<goto cd="oven">BAKE</goto>': "A <goto> cannot have cd. Remove it, or use a tag that takes it",
    '<function return="BAKE" task="new">KNEAD</function>': "cannot have task",
    '<call-workflow return="BAKE" cd="x">../Pantry</call-workflow>': "cannot have cd",
    '<result input="x">done</result>': "cannot have input",
    '<sleep for="1m" timeout="2m">BAKE</sleep>': "cannot have timeout",
    '<fork>KNEAD</fork><goto cd="oven">BAKE</goto>': "cannot have cd",
  });
  await expectRejected(
    "refused",
    { "No tag": "cannot have cd" },
    allowing("{tag: goto, target: BAKE, cd: oven}"),
  );
  expect((await move('<goto cd="" mood="calm">BAKE</goto>')).kind).toBe("goto");
  expect((await move('<fork next="BAKE" key="k">KNEAD</fork>')).children[0].attributes)
    .toEqual({ key: "k" });
});

Deno.test("an attribute of ours that is malformed is bad output", async () => {
  await expectRejected("bad_output", {
    "<reset cd=oven>BAKE</reset>": 'attribute "cd" is malformed. Write cd="value"',
    '<reset cd = "oven">BAKE</reset>': '"cd" is malformed',
    "<reset cd=“oven”>BAKE</reset>": '"cd" is malformed',
    '<reset cd=\\"oven\\">BAKE</reset>': '"cd" is malformed',
    '<reset cd="oven>BAKE</reset>': '"cd" is malformed',
    '<reset input="a" cd: oven>BAKE</reset>': '"cd" is malformed',
    "<goto cd=oven>BAKE</goto>": '"cd" is malformed',
    '<ask next="BAKE" timeout = "1s">?</ask>': '"timeout" is malformed',
    "<fork item=a>KNEAD</fork><goto>BAKE</goto>": '"item" is malformed',
  });
  expect((await move(`<goto input="cd=oven" mood=calm>BAKE</goto>`)).to.input).toBe("cd=oven");
  expect((await move("<goto input=bare>BAKE</goto>")).to.input).toBeUndefined();
  await expectRejected("bad_output", {
    "<goto input=bare>BAKE</goto>": '"input" is malformed',
    "<fork input=“a”>KNEAD</fork><goto>BAKE</goto>": '"input" is malformed',
  }, { frontmatter: "" });
});

Deno.test("a join, sleep or wait past the limits is bad output where it would count", async () => {
  const many = '<wait event="e">BAKE</wait>'.repeat(101);
  const wide = `<sleep for="1s" ${'a="" '.repeat(100)}>BAKE</sleep>`;
  await expectRejected("bad_output", {
    [many]: "<wait> tags pass the limit of 100",
    [`${wide}<join>BAKE</join>`]: "<sleep> tags pass the limit",
  });
  expect((await move(`${many}${wide}<goto>BAKE</goto>`)).kind).toBe("goto");
});
