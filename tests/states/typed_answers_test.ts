import { expect } from "expect";
import { jsonOfAnswer } from "../../core/base/json_answer.ts";
import { render } from "../../core/forms/state/language/template.ts";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

const SCHEMA = `{ type: object, required: [verdict], properties: {
  verdict: { enum: [approve, revise] }, notes: { type: string } } }`;
const APPROVED = "{ path: output.verdict, op: eq, value: approve }";
const typed = (...entries) =>
  `---\noutput: ${SCHEMA}\nallowed_transitions: [${entries.join(", ")}]\n---\nReview.`;
const ECHO = `printf '%s' "$RAYMOND_INPUT" >"$RAY_OUTPUT"; echo '<result></result>'`;
const inTurn = (...replies) => () => replies.shift();

Deno.test("the first entry whose when holds is taken, and the JSON is the next input", async () => {
  await using world = await createWorld({
    "flow/START.md": typed(
      `{ tag: goto, target: PUSH, when: ${APPROVED} }`,
      "{ tag: goto, target: FIX }",
    ),
    "flow/FIX.md": "Fix {{input.notes}}{{input.missing}}.",
    "flow/PUSH.sh": ECHO,
  }, {
    model: inTurn(
      '{"verdict": "revise", "notes": "the <result>tag</result> {{agent_id}}"}',
      "<goto>START</goto>",
      '<goto>FIX</goto>\n```json\n{"verdict": "approve", "id": 12345678901234567891}\n```',
    ),
  });
  const { result } = await (await world.start("flow")).ended();
  expect(result).toBe('{"verdict":"approve","id":12345678901234567891}');
  expect(world.turns[0].prompt).toMatch(/^Review\.\n[^]*"enum":\["approve","revise"\]/);
  expect(world.turns[1].prompt).toBe("Fix the <result>tag</result> {{agent_id}}.");
});

Deno.test("an answer that does not fit gets two reminders, each with all that is wrong", async () => {
  await using world = await createWorld({ "flow/START.md": typed() }, {
    model: inTurn(
      ...["<result>fine</result>", '{"verdict":"ok","notes":1}', '{"verdict":"revise"}'],
      ...["{}", "{}", "{}"],
    ),
  });
  expect((await (await world.start("flow")).ended()).result).toBe('{"verdict":"revise"}');
  expect(world.turns.map(({ history }) => history.kind)).toEqual(["fresh", "continue", "continue"]);
  expect(world.turns[1].prompt).toContain("The answer holds no JSON");
  expect(world.turns[2].prompt).toContain(
    'output.verdict must be one of ["approve","revise"]; output.notes must be a string',
  );
  expect(world.turns[2].prompt).not.toContain("tag");
  expect(await (await world.start("flow")).ended()).toMatchObject({
    status: "failed",
    result: expect.stringContaining(
      "no valid answer after 2 reminders: output.verdict is required",
    ),
  });
});

Deno.test("an entry may test the input, and hand on a part of the answer", async () => {
  await using world = await createWorld({
    "flow/START.md": typed(
      '{ tag: result, payload: "{{output.verdict}}!", when: { path: input.n, op: gt, value: 1 } }',
      '{ tag: reset, target: ECHO, input: "{{output.notes}} for {{input}}" }',
    ),
    "flow/ECHO.sh": ECHO,
  }, { model: () => '{"verdict":"revise","notes":"more tests"}' });
  const resultOf = async (input) => (await (await world.start("flow", { input })).ended()).result;
  expect(await resultOf('{"n":2}')).toBe("revise!");
  expect(await resultOf("you")).toBe("more tests for you");
});

Deno.test("an entry may ask, call, fork, join or wait", async () => {
  const state = (entry) =>
    `---\noutput: { type: object }\nallowed_transitions: [{ ${entry} }]\n---\n[{{input}}]`;
  await using world = await createWorld({
    "flow/workflow.yaml": "",
    "flow/START.md": state('tag: ask, next: CALL, payload: "Ship {{output.n}}?"'),
    "flow/CALL.md": state("tag: call, target: ECHO, return: FORK"),
    "flow/FORK.md": state('tag: fork, target: ECHO, next: JOIN, input: "part {{output.n}}"'),
    "flow/JOIN.md": state("tag: join, target: WAIT"),
    "flow/WAIT.md": state('tag: wait, target: ECHO, event: built, key: "key {{output.n}}"'),
    "flow/ECHO.sh": ECHO,
  }, { model: (_turn, n) => JSON.stringify({ n }) });
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  expect(ask.prompt).toBe("Ship 1?");
  await ask.answer("yes");
  const signal = { event: "built", key: "key 5", payload: "green" };
  await until(async () => (await world.post(`/v1/api/runs/${run.id}/signal`, signal)).status < 300);

  expect((await run.ended()).result).toBe("green");
  expect(world.turns.slice(1).map(({ prompt }) => prompt.split("\n")[0])).toEqual([
    "[yes]",
    '[{"n":2}]',
    "[{{input}}]",
    '[[{"agent_id":"main_echo1","result":"part 3"}]]',
  ]);
});

Deno.test("a policy that cannot place a good answer pauses the agent, with no reminder", async () => {
  await using world = await createWorld({
    "open/START.md": typed(`{ tag: result, when: ${APPROVED} }`),
    "lost/START.md": typed("{ tag: goto, target: NOWHERE }"),
  }, { model: () => '{"verdict":"revise"}' });
  expect((await (await world.start("open")).ended()).result)
    .toMatch(/^main paused at START.md: No entry of allowed_transitions holds for .*revise/);
  expect((await (await world.start("lost")).ended()).result)
    .toMatch(/^main paused at START.md: State "NOWHERE" does not exist/);
  expect(world.turns).toHaveLength(2);
});

Deno.test("the JSON is found bare, fenced or after prose, and never picked from several", () => {
  const fenced = (text, language = "json") => `\`\`\`${language}\n${text}\n\`\`\``;
  const json = '{\n"a": ["```", "}"]\n}';
  for (
    const answer of [
      ` ${json}\n`,
      fenced(json),
      fenced(json, "").replaceAll("\n", "\r\n"),
      `See\n[this](x):\n${fenced("{ code; }", "c")}\n${fenced(json, "JSON")}\nDone.`,
      `<print>nearly</print>\n${json}\nThat is all.`,
    ]
  ) expect(jsonOfAnswer(answer)).toEqual({ value: { a: ["```", "}"] } });
  expect(jsonOfAnswer(fenced('"yes"'))).toEqual({ value: "yes" });
  expect(jsonOfAnswer(`Not\n${fenced("{}")}\nbut\n${json}`).problem).toContain("2 pieces");
  expect(jsonOfAnswer(`{}\nor rather\n${json}`).problem).toContain("malformed");
  expect(jsonOfAnswer('{"a": 1,').problem).toContain("malformed");
  expect(jsonOfAnswer('I would not say {"a": 1}.').problem).toContain("no JSON");
});

Deno.test("a placeholder reads a field of JSON, and stays as written on other text", () => {
  const fill = (text, input) => render(text, new Map([["input", input]]));
  expect(
    fill("{{input.a[1].b}} {{input.a}} [{{input.c}}{{input.constructor}}]", '{"a":[0,{"b":"x"}]}'),
  )
    .toBe('x [0,{"b":"x"}] []');
  expect(fill("{{input[0].result}}", '[{"result":"joined"}]')).toBe("joined");
  for (const input of ["plain", "42", '{"a":']) {
    expect(fill("{{input.a}} {{other.a}}", input)).toBe("{{input.a}} {{other.a}}");
  }
});
