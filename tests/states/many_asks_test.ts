import { expect } from "expect";
import { countWork } from "../support/work.ts";
import { createWorld } from "../support/world.ts";

/** The work of a run whose agents all ask before the first is answered. */
async function workOf(asks) {
  const replies = {
    start: "<fork>ASK</fork>".repeat(asks) + "<goto>END</goto>",
    ask: '<ask next="END">?</ask>',
    end: "<result>done</result>",
  };
  await using world = await createWorld(
    { "flow/START.md": "start", "flow/ASK.md": "ask", "flow/END.md": "end" },
    { model: ({ prompt }) => replies[prompt.trim()] },
  );
  const { store } = world.daemon.runtime.engine;
  const work = countWork(store);
  const run = await world.start("flow");
  await run.event("agent_ask_started", asks);
  for (const { ask_id } of await run.asks()) {
    await world.post(`${run.path}/asks/${ask_id}`, { response: "yes" });
  }
  expect((await run.ended()).status).toBe("completed");
  return work.statements;
}

Deno.test("five times the asks take about five times the work", async () => {
  const [few, many] = [await workOf(10), await workOf(50)];
  expect(many / few).toBeLessThan(6);
});
