import { expect } from "expect";
import { httpClient } from "../support/http.ts";
import { createStepsWorld, stepsClient, task } from "../support/steps.ts";

const schema = {
  type: "object",
  properties: { usd: { type: "number", maximum: 100 }, "a/b": { type: "string" } },
  required: ["usd", "a/b"],
};
const value = { usd: 5, "a/b": "x" };
const approve = (more) => ({
  id: "approve",
  kind: "ask",
  question: "Refund ${input.usd}?",
  choices: ["yes", "no"],
  schema,
  ...more,
});
const ifChosen = (choice) => ({ path: "steps.approve.output.choice", op: "eq", value: choice });

Deno.test("an ask node gives its choice, text and value, once the value fits", async () => {
  await using world = await createStepsWorld();
  const { steps } = world;
  const run = await steps.begin({
    steps: [approve(), task("pay", { when: ifChosen("no") })],
    output: "${steps.approve.output}",
  }, { usd: 7 });
  const answer = (body) => steps.post(`${run.path}/asks/approve`, body);
  expect((await steps.get("/asks")).body.asks).toMatchObject([{ prompt: "Refund 7?", schema }]);
  expect((await steps.get(`${run.path}/overview`)).body.run.present.command)
    .toBe(`ray runs answer ${run.id} --choice CHOICE --value JSON`);

  expect(await answer({ choice: "yes", value: { usd: 101 } })).toMatchObject({
    status: 400,
    body: {
      misfits: [
        { pointer: "/a~1b", message: "value.a/b is required" },
        { pointer: "/usd", message: "value.usd must be <= 100" },
      ],
    },
  });
  expect((await answer({ choice: "yes" })).body.message).toContain("value is required");
  expect((await run.signal({ event: "approve", choice: "yes", payload: 1 })).status).toBe(400);
  const form = new FormData();
  form.append("choice", "yes");
  const url = `${world.url}/v1/api${run.path}/asks/approve`;
  expect(await (await fetch(url, { method: "POST", body: form })).text())
    .toContain("takes no files");

  await answer({ response: "YES, but less", value });
  expect((await run.ended()).output).toMatchObject({ choice: "yes", text: "but less", value });
  expect((await steps.get(`${run.path}/closed-asks`)).body)
    .toMatchObject([{ choice: "yes", response_text: "yes: but less", value }]);

  const fork = steps.run((await steps.post(`${run.path}/fork`, { at: "approve" })).body);
  await fork.signal({ event: "approve", choice: "no", payload: value });
  expect((await steps.lease()).prior.approve.output).toMatchObject({ choice: "no", value });
});

Deno.test("a definition is refused if its ask, or a guard on the answer, cannot work", async () => {
  await using world = await createStepsWorld();
  const guarded = (when) => [approve(), task("pay", { when })];
  const cases = [
    [[approve({ question: " " })], "question: must not be blank"],
    [[approve({ question: "${item}" })], "must start with one of"],
    [[approve({ choices: [] })], "choices: must have a length"],
    [[approve({ choices: ["Yes", "yes"] })], "must differ"],
    [[approve({ schema: { type: "text" } })], "schema: is no JSON Schema"],
    [guarded(ifChosen("Yes")), "none of the choices: yes, no"],
    [guarded({ path: "steps.approve.output.answer", op: "exists" }), "is never set"],
  ];
  for (const [nodes, message] of cases) {
    await expect(world.steps.define("flow", nodes)).rejects.toThrow(message);
  }
});

Deno.test("a run at an ask moves only to a version that takes the same answers", async () => {
  await using world = await createStepsWorld();
  const { steps } = world;
  const run = await steps.begin([approve()]);
  await steps.define("flow", [approve({ choices: ["ok"] })]);
  expect((await steps.post(`${run.path}/move`)).body.message).toContain("choices or schema");
  await steps.define("flow", [approve({ question: "Sure?" }), task("added")]);
  expect((await steps.post(`${run.path}/move`)).status).toBe(200);
  await steps.post(`${run.path}/asks/approve`, { choice: "yes", value });
  expect((await steps.lease()).step_key).toBe("added");
});

Deno.test("a key sees and answers the asks of its own project alone", async () => {
  const scopes = ["read", "write", "execute"];
  const keys = ["a", "b"].map((name) => ({ key: name, scopes, projects: [name] }));
  await using world = await createStepsWorld({ keys });
  const [own, other] = keys.map(({ key }) =>
    stepsClient(httpClient(() => world.url, { authorization: `Bearer ${key}` }))
  );
  const run = await own.begin([approve()]);
  const path = `${run.path}/asks/approve`;
  const answer = { choice: "yes", value };

  expect([(await own.get("/asks")).body.total, (await other.get("/asks")).body.total]).toEqual([
    1,
    0,
  ]);
  const refusals = [other.get("/asks?project=a"), other.get(path), other.post(path, answer)];
  expect((await Promise.all(refusals)).map(({ status }) => status)).toEqual([403, 403, 403]);
  expect((await own.post(path, answer)).status).toBe(200);
});
