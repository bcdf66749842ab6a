import { DatabaseSync } from "node:sqlite";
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
  return { statements: work.statements, rowsInspected: rowsInspectedForSpans(store) };
}

/** An answer's span needs the row that opened its ask. SQLite lets us count uses of `->>`. */
function rowsInspectedForSpans(store) {
  using db = new DatabaseSync(store.path, { readOnly: true });
  const answers = db.prepare(
    `SELECT run_id AS runId, seq, payload_json ->> 'step_key' AS stepKey FROM journal
     WHERE kind = 'run_resumed'`,
  ).all();
  let rows = answers.length;
  db.function("->>", { deterministic: true }, (json, name) => (rows++, JSON.parse(json)[name]));
  const opening = db.prepare(store.outbox.waitOpenedBefore.sql);
  for (const answer of answers) expect(opening.get({ ...answer }).kind).toBe("run_waiting");
  return rows;
}

Deno.test("five times the asks take about five times the work", async () => {
  const [few, many] = [await workOf(10), await workOf(50)];
  expect(many.statements / few.statements).toBeLessThan(6);
  expect(many.rowsInspected / few.rowsInspected).toBeLessThan(6);
});
