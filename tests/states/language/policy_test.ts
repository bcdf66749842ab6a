import { expect } from "expect";
import { allowing, expectRejected, move } from "./reader.ts";

Deno.test("a tag must agree with some entry on what that entry lists", async () => {
  const policy = allowing(`{tag: goto, target: BAKE, input: unused}, {tag: call, return: KNEAD.sh},
    {tag: result, payload: 42}, {tag: reset-workflow, target: ../Pantry}, {tag: reset, target: recipe}`);
  expect(await move("<goto>BAKE.md</goto>", policy)).toEqual({
    kind: "goto",
    to: { state: "BAKE.md" },
  });
  await move('<call return="KNEAD">BAKE</call>', policy);
  await move("<result> 42\n</result>", policy);
  await move("<reset-workflow>../Pantry</reset-workflow>", policy);
  await move("<reset>recipe.txt</reset>", policy);
  await expectRejected("bad_output", {
    "<goto>KNEAD</goto>": "not allowed",
    '<function return="KNEAD">BAKE</function>': "not allowed",
    '<call return="BAKE">BAKE</call>': 'return="BAKE"',
    "<result>43</result>": '"43" is not allowed',
    "<reset-workflow>../Pantry/</reset-workflow>": "not allowed",
  }, policy);
});

Deno.test("in a multi-fork each fork is matched with the agreed next, and the goto is free", async () => {
  const policy = allowing("{tag: fork, target: KNEAD, next: BAKE}");
  await move("<fork>KNEAD</fork><goto>BAKE</goto>", policy);
  await expectRejected("bad_output", {
    "<fork>KNEAD</fork><goto>KNEAD</goto>": "not allowed",
    "<fork>KNEAD</fork><fork>BAKE</fork><goto>BAKE</goto>": "not allowed",
  }, policy);
});

Deno.test("an answer without a tag takes the only entry, whose input is rendered once", async () => {
  const entry = (rest: string) => ({
    ...allowing(`{${rest}, input: "<{{input}}>"}`),
    input: "{{input}}!",
  });
  expect(await move("Done.", entry("tag: call, target: BAKE, return: KNEAD")))
    .toEqual({
      kind: "call",
      to: { state: "BAKE.md", input: "<{{input}}!>" },
      returnState: "KNEAD.sh",
    });
  expect((await move("", entry("tag: reset-workflow, target: ../Pantry"))).to.input).toBe(
    "<{{input}}!>",
  );
  expect(
    (await move("", entry("tag: fork, target: BAKE, next: KNEAD, loaf: 2"))).children[0].attributes,
  )
    .toEqual({ loaf: "2" });
  expect((await move("", allowing("{tag: result, payload: ''}"))).payload).toBe("");
});

Deno.test("a policy that leaves a choice is never implicit, even when forced", async () => {
  const goto = "{tag: goto, target: BAKE}";
  for (
    const entries of [
      "",
      "{tag: result}",
      "{tag: goto}",
      "{tag: ask, target: BAKE}",
      `${goto}, ${goto}`,
    ]
  ) {
    await expectRejected(
      "bad_output",
      { "": "no transition tag" },
      allowing(entries, "force_implicit: true"),
    );
  }
});

Deno.test("tags are still checked under an implicit policy, unless it is forced", async () => {
  const entry = "{tag: goto, target: BAKE}";
  const causes = { "<result>x</result>": "not allowed", ["<ask></ask>".repeat(10_001)]: "10000" };
  await expectRejected("bad_output", causes, allowing(entry));
  for (const text of Object.keys(causes)) {
    expect((await move(text, allowing(entry, "force_implicit: true"))).to.state).toBe("BAKE.md");
  }
});

Deno.test("a model cannot time its own way past a person", async () => {
  const late = 'timeout="1ms" timeout_next="KNEAD"';
  for (
    const [entry, onward] of [
      ["{tag: ask}", 'next="BAKE"'],
      ["{tag: ask, next: BAKE}", 'next="BAKE"'],
      ["{tag: ask, next: KNEAD}", 'next="KNEAD"'],
      ['{tag: ask, choices: "yes:KNEAD,no:BAKE"}', 'choices="yes:KNEAD,no:BAKE"'],
    ]
  ) {
    await move(`<ask ${onward} timeout="1h">?</ask>`, allowing(entry));
    await expectRejected("bad_output", {
      [`<ask ${onward} ${late}>?</ask>`]: 'timeout_next="KNEAD"',
    }, allowing(entry));
  }
  const timed = allowing("{tag: ask, next: BAKE, timeout: 2d, timeout_next: KNEAD}");
  await move('<ask next="BAKE" timeout="2d" timeout_next="KNEAD">?</ask>', timed);
  await expectRejected(
    "bad_output",
    { [`<ask next="BAKE" ${late}>?</ask>`]: 'timeout="1ms"' },
    timed,
  );
});

Deno.test("an entry whose choices do not parse allows no ask", async () => {
  await expectRejected("bad_output", {
    '<ask next="KNEAD">?</ask>': "not allowed",
    '<ask choices="yes:KNEAD">?</ask>': "not allowed",
  }, allowing('{tag: ask, choices: "yes:BAKE,no"}'));
});

Deno.test("a model can neither drop nor change who may answer", async () => {
  const policy = allowing("{tag: ask, next: BAKE, who: 'approver,ops'}");
  expect((await move('<ask next="BAKE" who="approver,ops">?</ask>', policy)).ask.who).toEqual([
    "approver",
    "ops",
  ]);
  await expectRejected("bad_output", {
    '<ask next="BAKE">?</ask>': "not allowed",
    '<ask next="BAKE" who="approver,ops,intern">?</ask>': "not allowed",
  }, policy);
  await expectRejected("bad_output", {
    '<ask next="BAKE" who="">?</ask>': "List the names of keys",
  }, allowing("{tag: ask, next: BAKE}"));
});
