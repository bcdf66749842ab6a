// The promises, checked through a connection of their own, which sees only what was committed.

import { isDeepStrictEqual } from "node:util";
import { CLEANUP_KEY } from "./functions.ts";
import { demand } from "./ledger.ts";
import { FRESH_EVENT, HOOKED_FLOW } from "./workflows.ts";

const OWN_ROWS = (table, where = "true") =>
  `EXISTS (SELECT 1 FROM ${table} AS own WHERE own.run_id = runs.id AND ${where})`;
const HAS_LIVE_ATTEMPT = OWN_ROWS("attempts", "own.ended_ms IS NULL");
const HAS_RUNNING_CHILD =
  "EXISTS (SELECT 1 FROM runs AS child WHERE child.parent_id = runs.id AND child.status = 'running')";
const OF_AGENT = (table, where = "true") =>
  `EXISTS (SELECT 1 FROM ${table} WHERE run_id = agents.run_id
     AND step_key GLOB agents.id || '/*' AND ${where})`;
const IS_NOT_OF_LIVE_TURN = `NOT EXISTS (SELECT 1 FROM permissions
  JOIN attempts ON attempts.id = attempt_id WHERE wait_id = waits.id AND ended_ms IS NULL)`;

/** Each promise of a store at rest, with the query that finds what breaks it. */
const BREACHES = {
  "a journal has no gaps": `
    SELECT run_id FROM journal GROUP BY run_id HAVING min(seq) != 0 OR max(seq) + 1 != count(*)`,
  "a journal ends when its run does": `
    SELECT id FROM runs WHERE (status != 'running') IS NOT
      (SELECT kind = 'run_ended' FROM journal WHERE run_id = runs.id ORDER BY seq DESC LIMIT 1)`,
  "an ended run holds nothing": `
    SELECT id FROM runs WHERE status != 'running' AND
      (${HAS_LIVE_ATTEMPT} OR ${OWN_ROWS("waits")} OR ${
    OWN_ROWS("timers")
  } OR ${HAS_RUNNING_CHILD})`,
  "something will move a running run": `
    SELECT id FROM runs WHERE status = 'running' AND NOT (
      ${
    OWN_ROWS(
      "attempts",
      "(own.ended_ms IS NULL AND own.status != 'waiting' AND blocked_by IS NULL OR process_group IS NOT NULL)",
    )
  }
      OR EXISTS (SELECT 1 FROM limit_waiters JOIN runs AS held ON held.id = run_id
        WHERE held.root_id = runs.root_id AND (held.id = runs.id OR attempt_id IS NULL))
      OR ${OWN_ROWS("waits")} OR ${OWN_ROWS("timers", "kind != 'run_timeout'")}
      OR ${HAS_RUNNING_CHILD})`,
  "one thing will move an agent": `
    SELECT run_id, agents.id FROM agents JOIN runs ON runs.id = run_id
    WHERE runs.status = 'running' AND (agents.status IN ('working', 'asking', 'waiting')
        AND NOT is_stopped AND cleanup_status IS NOT 'pending') !=
      ${OF_AGENT("attempts", "ended_ms IS NULL AND status != 'waiting'")}
      + ${OF_AGENT("waits", IS_NOT_OF_LIVE_TURN)}
      + ${OF_AGENT("timers", "kind IN ('sleep', 'retry', 'usage_limit')")}`,
  "a run succeeds only when all its agents have ended": `
    SELECT run_id FROM agents JOIN runs ON runs.id = run_id
    WHERE runs.status = 'succeeded' AND agents.status != 'ended'`,
  "a run with a finally cleans up at every ending": `
    SELECT runs.id FROM runs JOIN pins ON run_id = runs.id JOIN scopes USING (hash)
    WHERE form = 'state' AND status != 'running' AND cleanup_status IS NULL
      AND body ->> '$.manifest.finally' IS NOT NULL`,
  "a clean-up runs alone": `
    SELECT id FROM runs WHERE cleanup_status = 'running' AND ${
    OWN_ROWS(
      "attempts",
      "agent_id NOT GLOB 'finally*' AND (own.ended_ms IS NULL OR process_group IS NOT NULL)",
    )
  }`,
  "a clean-up does not change how its run ends": `
    SELECT id FROM runs WHERE status != 'running' AND cleanup_status IS NOT NULL AND status != (
      SELECT payload_json ->> 'status' FROM journal
      WHERE run_id = runs.id AND kind = 'run_stopping' ORDER BY seq DESC LIMIT 1)`,
  "a waiting attempt has its wait or its timer": `
    SELECT id FROM attempts WHERE status = 'waiting' AND id NOT IN (SELECT id FROM waits)
      AND (run_id, step_key) NOT IN (SELECT run_id, step_key FROM timers WHERE kind = 'sleep')`,

  // A step that was already late when its function was lost is left to its timeout.
  "a lease can lapse": `
    SELECT id FROM attempts
    WHERE lease_owner IS NOT NULL AND executor != 'local' AND ended_ms IS NULL AND NOT EXISTS (
      SELECT 1 FROM timers WHERE run_id = attempts.run_id
        AND step_key = iif(executor = 'inline', '(function)', attempts.step_key)
        AND kind IN ('lease_expiry', 'reclaim')
      UNION ALL
      SELECT 1 FROM timers JOIN attempts AS lost USING (run_id)
      WHERE attempts.executor = 'inline' AND run_id = attempts.run_id
        AND timers.step_key = attempts.step_key AND timers.kind = 'step_timeout'
        AND lost.kind = 'function' AND lost.ended_ms >= due_ms)`,
  "a step has one attempt that is live or has succeeded": `
    SELECT run_id, step_key FROM attempts WHERE ended_ms IS NULL
      OR status = 'succeeded' AND kind != 'function' AND step_key != '${CLEANUP_KEY}'
    GROUP BY run_id, step_key HAVING count(*) > 1`,
  "an ask or event is taken once": `
    SELECT payload_json ->> 'event_id' AS id FROM journal WHERE kind = 'run_resumed' AND id != ''
    GROUP BY id, iif(id GLOB 'ask_*' OR id = payload_json ->> 'step_key', run_id, '')
    HAVING count(*) > 1`,
  "costs add up": `
    SELECT id, cost_usd FROM runs WHERE 1e-9 < abs(cost_usd - (
      SELECT total(attempts.cost_usd) FROM attempts JOIN runs AS payer ON payer.id = run_id
      WHERE runs.id IN (payer.id, payer.root_id)))
    UNION ALL SELECT dimension || ' by ' || period, total(usd) FROM spend GROUP BY dimension, period
    HAVING min(usd) < 0 OR 1e-9 < abs(total(usd) - (SELECT total(cost_usd) FROM attempts))
    UNION ALL SELECT 'no sums', cost_usd FROM runs
    WHERE cost_usd > 0 AND NOT EXISTS (SELECT 1 FROM spend)`,
  "runs are counted": `
    SELECT * FROM run_counts AS counts WHERE count != (SELECT count(*) FROM runs
      WHERE project = counts.project AND definition_id = counts.definition_id
        AND status = counts.status)`,
};

/** For any run store. `rows` runs a query on it. */
export function checkStore(rows) {
  for (const [promise, sql] of Object.entries(BREACHES)) {
    const breaches = rows(sql);
    demand(breaches.length === 0, promise, breaches);
  }
}

const KEPT = "nothing acknowledged is lost";

export function checkLedger({ rows, ledger, clock }) {
  const rootIds = rows(`SELECT id FROM runs
    WHERE parent_id IS NULL AND definition_id != '${HOOKED_FLOW}' ORDER BY ordinal`);
  demand(rootIds.map(({ id }) => id).join() === ledger.rootIds.join(), KEPT, ledger.rootIds);
  const [{ count }] = rows("SELECT count(*) AS count FROM journal");
  demand(count === ledger.journal.length, KEPT, { journalRows: count });

  const attempts = rows(`SELECT id, kind, status, cost_usd,
      coalesce(output_json ->> '$.text', output_json ->> '$') AS output
    FROM attempts WHERE status = 'succeeded' OR cost_usd IS NOT NULL`);
  const byId = new Map(attempts.map((attempt) => [attempt.id, attempt]));
  for (const [id, output] of ledger.outputs) {
    const kept = byId.get(id);
    demand(kept?.status === "succeeded" && (!output || kept.output === output), KEPT, [id, output]);
  }
  for (const id of new Set([...ledger.costs.keys(), ...byId.keys()])) {
    const costs = [ledger.costs.get(id) ?? 0, byId.get(id)?.cost_usd ?? 0];
    demand(costs[0] === costs[1], "costs add up", { attempt: id, costs });
  }

  const taken = new Set(attempts.filter(({ kind }) => kind === "wait").map((one) => one.output));
  for (const answer of ledger.answers.values()) demand(taken.has(answer), KEPT, answer);
  checkEvents(rows, ledger, taken, clock.nowMs());
}

function checkEvents(rows, ledger, taken, nowMs) {
  const parked = new Set(rows("SELECT id FROM events WHERE event IS NOT NULL").map(({ id }) => id));
  const waits = rows("SELECT event, key, expires_ms FROM waits WHERE key IS NOT NULL")
    .filter((wait) => wait.event !== FRESH_EVENT && (wait.expires_ms ?? Infinity) > nowMs);
  for (const [id, { outcome, event, key, expiresMs }] of ledger.events) {
    demand(!(taken.has(id) && parked.has(id)), "an ask or event is taken once", id);
    if (taken.has(id) || (outcome === "parked" && expiresMs <= nowMs)) continue;
    demand(outcome === "parked" && parked.has(id), KEPT, id);
    const missed = waits.find((wait) => wait.event === event && wait.key === key);
    demand(!missed, "an event that came before its wait is delivered", id);
  }
}

/** Row by row, which is too slow for every command. */
export function checkJournal({ rows, ledger }) {
  rows("SELECT run_id, kind, payload_json FROM journal ORDER BY ordinal").forEach((row, index) => {
    const { runId, kind, payload } = ledger.journal[index];
    const isSame = row.run_id === runId && row.kind === kind &&
      row.payload_json === JSON.stringify(payload);
    demand(isSame, KEPT, row);
  });
}

/** `uncached` is a second store on the file, which outside a transaction always reads from it. */
export function checkCaches({ rows, machine, uncached }) {
  // Only SQL reads `reopened_seq`, so a run that was never read back may lack it.
  const read = ({ runs, journal }, id) =>
    JSON.parse(
      JSON.stringify({
        ...runs.byId.get({ id }),
        ...journal.last.get({ runId: id }),
        reopenedSeq: 0,
      }),
    );
  for (const { id } of rows("SELECT id FROM runs ORDER BY updated_ms DESC, ordinal DESC LIMIT 8")) {
    const both = [read(machine.engine.store, id), read(uncached, id)];
    demand(isDeepStrictEqual(...both), "the store recalls only what is in its file", both);
  }
  const leased = "SELECT id FROM attempts WHERE lease_token IS NOT NULL ORDER BY id DESC LIMIT 8";
  for (const { id } of rows(leased)) {
    const both = [machine.engine.store, uncached]
      .map(({ leases }) => JSON.parse(JSON.stringify(leases.byId.get({ id }))));
    demand(isDeepStrictEqual(...both), "the store recalls only what is in its file", both);
  }
}
