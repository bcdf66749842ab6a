import { expect } from "expect";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

Deno.test("an ended run's streams answer a reconnect with 204, once all was sent", async () => {
  await using world = await createWorld({ "flow/START.sh": "echo '<result>ok</result>'" });
  const run = await world.start("flow");
  for (const path of [`${run.path}/output`, `/v1/api${run.path}/events`]) {
    const accept = "text/event-stream";
    const ids = (await Array.fromAsync(await world.frames(path, { accept }))).map(({ id }) => id);
    const statusAfter = async (id) =>
      (await world.get(path, { accept, "last-event-id": id })).status;
    expect([await statusAfter(ids.at(-2)), await statusAfter(ids.at(-1))]).toEqual([200, 204]);
  }
});

Deno.test("starting or retrying a broken workflow is the caller's to mend", async () => {
  await using world = await createWorld({ "flow/START.sh": "exit 1", "flow/NEXT.md": "Go on." });
  const run = await world.start("flow");
  await run.ended();
  world.folder.write({ "flow/workflow.yaml": "name: [unclosed" });
  const replies = [
    await world.post("/runs", { workflow_id: "flow" }),
    await world.post("/v1/api/runs", { definition_id: "flow" }),
    await world.post(`${run.path}/retry`, {}),
    await world.post(`/v1/api${run.path}/retry`, {}),
  ];
  expect(replies.map(({ status }) => status)).toEqual([422, 422, 422, 422]);
  expect(replies[1].body)
    .toMatchObject({ error: "bad_workflow", message: expect.stringContaining("workflow.yaml") });
});

Deno.test("a run that asks also names its agent that is paused", async () => {
  await using world = await createWorld({
    "flow/START.sh": `echo '<fork next="ASK">BREAK</fork>'`,
    "flow/ASK.sh": `echo '<ask next="ASK">More?</ask>'`,
    "flow/BREAK.sh": `echo '<ask next="ASK" display_files="absent">Fine?</ask>'`,
  });
  const run = await world.start("flow");
  await run.nextAsk();
  const present = await until(async () => {
    const { present } = (await world.get(`/v1/api${run.path}/overview`)).body.run;
    return present.paused && present;
  });
  expect(present).toMatchObject({
    activity: "asking",
    paused: {
      sentence: expect.stringContaining("main_break1 is paused at BREAK.sh"),
      command: `ray runs retry ${run.id}`,
    },
  });
});
