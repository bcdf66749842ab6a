import { expect } from "expect";
import { FORM_HEADERS, formBytes } from "../support/forms.ts";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

const VERDICT = {
  "flow/START.sh": `echo '<ask choices="yes:PLAIN,yes but later:LATER">Merge?</ask>'`,
  "flow/PLAIN.sh": 'echo "<result>plain: $RAYMOND_INPUT</result>"',
  "flow/LATER.sh": 'echo "<result>later: $RAYMOND_INPUT</result>"',
};

Deno.test("a comment never changes the choice, however the answer is sent", async () => {
  await using world = await createWorld(VERDICT);
  const response = "But later we must talk";
  const form = new FormData();
  form.append("choice", "yes");
  form.append("response", response);
  const ways = [
    (ask) => world.post(ask.path, { choice: "YES", response }),
    (ask) => world.post(ask.path, form),
    ({ run_id, ask_id }) =>
      world.post(`/v1/api/runs/${run_id}/signal`, {
        event: ask_id,
        choice: "yes",
        payload: response,
      }),
  ];
  for (const send of ways) {
    const run = await world.start("flow");
    expect((await send(await run.nextAsk())).status).toBe(200);
    expect((await run.ended()).result).toBe(`plain: ${response}`);
    expect((await world.get(`${run.path}/resolved-inputs`)).body)
      .toMatchObject([{ choice: "yes", next_state: "PLAIN.sh" }]);
  }
});

Deno.test("a choice must be a whole label, and text alone still picks the longest", async () => {
  await using world = await createWorld(VERDICT);
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  expect(await world.post(ask.path, { choice: "yes but" })).toMatchObject({
    status: 400,
    body: { constraint: "choice", choices: ["yes", "yes but later"] },
  });
  await ask.answer("yes but later please");
  expect((await run.ended()).result).toBe("later: please");
});

Deno.test("a signal reaches the wait that it names, and is no answer in the audit log", async () => {
  await using world = await createWorld({
    "flow/START.sh": `for k in eu us us; do echo "<fork region=\\"$k\\">WAIT</fork>"; done
      echo '<join>END</join>'`,
    "flow/WAIT.sh": 'echo "<wait event=\\"green\\" key=\\"$region\\">END</wait>"',
    "flow/END.sh": 'echo "<result>$RAYMOND_INPUT</result>"',
  });
  const run = await world.start("flow");
  const signal = (body) => world.post(`/v1/api${run.path}/signal`, { event: "green", ...body });
  const waits = async () => (await world.get(`/v1/api${run.path}`)).body.waits;
  await until(async () => (await waits()).length === 3);
  const last = (await waits()).find(({ step_key }) => step_key.startsWith("main_wait3"));

  expect((await signal({})).body.waits).toHaveLength(3);
  expect(await signal({ key: "us" })).toMatchObject({ status: 409, body: { error: "conflict" } });
  expect((await signal({ key: "asia" })).status).toBe(404);
  expect((await signal({ key: "eu", choice: "yes" })).status).toBe(400);
  await signal({ step_key: last.step_key, payload: "third" });
  await signal({ key: "us", payload: "second" });
  await signal({ payload: "first" });

  expect(JSON.parse((await run.ended()).result).map(({ result }) => result))
    .toEqual(["first", "second", "third"]);
  const entries = (await world.get("/v1/api/audit")).body;
  expect(entries.map(({ action }) => action)).not.toContain("answer_ask");
});

Deno.test("an upload's total size counts its files, not the form around them", async () => {
  await using world = await createWorld({
    "flow/START.sh":
      `echo '<ask next="END" upload_bucket="true" upload_max_total_size="10">Files?</ask>'`,
    "flow/END.sh": "echo '<result>taken</result>'",
  });
  const ask = await (await world.start("flow")).nextAsk();
  const upload = async (second) => {
    const form = formBytes([["f", "a", "12345"], ["f", "b", second]], "A longer comment");
    return (await world.post(ask.path, form, FORM_HEADERS)).status;
  };
  expect([await upload("123456"), await upload("12345")]).toEqual([413, 200]);
});
