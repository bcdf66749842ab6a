import { expect } from "expect";
import { createWorld } from "../support/world.ts";

const FILES = {
  "flow/workflow.yaml": "state_options: { START: { effect: at_most_once } }",
  "flow/START.md": "---\nallowed_transitions: [{ tag: result }]\n---\nSend the invoices",
};

const worldWhoseModelSays = (...replies) =>
  createWorld(FILES, { model: (_turn, count) => replies[count - 1] });

Deno.test("an at_most_once prompt whose reminder fails is given its task again only by force", async () => {
  await using world = await worldWhoseModelSays(
    "They are sent, and I forgot the tag",
    { kind: "failed", message: "overloaded", permanent: false },
    "<result>sent</result>",
  );
  const run = await world.start("flow");
  expect((await run.ended()).status).toBe("failed");
  expect((await world.post(`${run.path}/retry`)).body.reason).toBe("outcome_unknown");
  await world.post(`${run.path}/retry`, { force: true });
  expect((await run.ended()).result).toBe("sent");
});
