// Makes a new session ready: checks the server, takes the lead, and brings the tables up to date.

import { randomInt } from "node:crypto";
import { refusal, RIGHTS_HINT } from "./failures.ts";
import { END_FORMER_WRITER, LEADER_LOCK, WRITE_LOCK } from "./locks.ts";
import { NO_TABLES_HINT, type Opened, type SessionOptions } from "./messages.ts";
import baseline from "./migrations/001_baseline.sql" with { type: "text" };
import largeForks from "./migrations/002_large_forks.sql" with { type: "text" };
import auditAndFiles from "./migrations/003_pending_audit_and_deleted_files.sql" with {
  type: "text",
};
import longWork from "./migrations/004_long_work.sql" with { type: "text" };
import setAsideRuns from "./migrations/005_set_aside_runs.sql" with { type: "text" };
import type { Session } from "./session.ts";

/** The format of both stores is the number of these that the schema has been through. */
const MIGRATIONS = [baseline, largeForks, auditAndFiles, longWork, setAsideRuns];

const OLDEST_VERSION = 15;

/**
 * The queries are written for indexes and nested loops, as SQLite runs them. A plan is made once,
 * perhaps while its tables are empty, so the planner is kept from what suits only small ones.
 */
const settingsFor = (timeoutMs: number) => ({
  search_path: "rayline",
  default_transaction_isolation: "'read committed'",
  standard_conforming_strings: "on",
  bytea_output: "hex",
  extra_float_digits: 1,
  plan_cache_mode: "force_generic_plan",
  enable_seqscan: "off",
  enable_bitmapscan: "off",
  enable_hashagg: "off",
  enable_hashjoin: "off",
  enable_mergejoin: "off",
  enable_material: "off",
  // Or a tree of runs is taken for so large that reading every attempt seems cheaper.
  recursive_worktable_factor: 0.001,
  max_parallel_workers_per_gather: 0,
  jit: "off",
  // Less than the session's own timeout, so that a slow statement does not cost the lead.
  statement_timeout: Math.round(timeoutMs * 0.8),
  idle_session_timeout: timeoutMs,
  idle_in_transaction_session_timeout: timeoutMs,
  tcp_user_timeout: timeoutMs,
});

/**
 * Statistics mislead here: they say that the queue is empty and that a run has three steps, just
 * before one has 100,000. Without them the planner takes the index that fits best, as SQLite does.
 */
const NO_STATISTICS = `DO $$ DECLARE change TEXT; BEGIN
  FOR change IN
    SELECT format('ALTER TABLE %I ', relname) ||
      string_agg(format('ALTER %I SET STATISTICS 0', attname), ', ')
    FROM pg_class JOIN pg_attribute ON attrelid = oid
    WHERE relnamespace = 'rayline'::regnamespace AND relkind = 'r' AND attnum > 0
      AND NOT attisdropped
    GROUP BY relname
  LOOP EXECUTE change; END LOOP;
END $$`;

export async function setUp(
  session: Session,
  { role, timeoutMs }: SessionOptions,
): Promise<Opened> {
  await checkServer(session, role);
  const settings = Object.entries(settingsFor(timeoutMs));
  await session.script(`${settings.map(([name, value]) => `SET ${name} = ${value};`).join("")}
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';
    -- The default takes several times as long over a large value. Not every build has this one.
    SELECT set_config(name, 'lz4', false) FROM pg_settings
    WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)`);
  const format = await formatOf(session);
  const fence = role === "leader" ? await takeLead(session) : undefined;
  if (format < MIGRATIONS.length) {
    if (role === "reader") throw notUpToDate(session.name, format);
    await migrate(session);
  }
  await checkRights(session, role);
  return { name: session.name, fence };
}

async function checkServer(session: Session, role: SessionOptions["role"]): Promise<void> {
  const { version, encoding, readonly, pid } = await session.script(
    `SELECT current_setting('server_version_num')::integer / 10000 AS version,
       current_setting('server_encoding') AS encoding,
       current_setting('transaction_read_only') AS readonly, pg_backend_pid() AS pid`,
  );
  const refuse = (cause: string, hint: string, code: "bad_config" | "unavailable" = "bad_config") =>
    refusal({ code, message: `Cannot use the database ${session.name}: ${cause}`, hint });
  // A pooler gives an id of its own. It may hand our session, and so our lock, to another client.
  if (pid !== session.processId) {
    throw refuse("it is behind a connection pooler", "Connect to PostgreSQL itself");
  }
  if (Number(version) < OLDEST_VERSION) {
    throw refuse(`it is PostgreSQL ${version}`, `Use PostgreSQL ${OLDEST_VERSION} or later`);
  }
  if (encoding !== "UTF8") {
    throw refuse(`its encoding is ${encoding}`, "Create the database with ENCODING 'UTF8'");
  }
  if (readonly === "on" && role !== "reader") {
    throw refuse("it is read-only", "Connect to the primary, and not to a replica", "unavailable");
  }
}

/** Throws for tables of a newer format. */
async function formatOf(session: Session): Promise<number> {
  const { found } = await session.script("SELECT to_regclass('rayline.format') AS found");
  const format = found ? Number((await session.script("SELECT version FROM format")).version) : 0;
  if (format <= MIGRATIONS.length) return format;
  throw refusal({
    code: "bad_config",
    message: `${session.name} was written by a newer ray ` +
      `(format ${format}; this one reads up to ${MIGRATIONS.length})`,
    hint: "Upgrade ray. The database was left untouched",
  });
}

/**
 * The session holds a second lock, on a random number: the fence. Other connections of this daemon
 * write only while that is held. Waiting for the write lock lets the last leader's write finish.
 */
async function takeLead(session: Session): Promise<number> {
  const { leads } = await session.script(`SELECT pg_try_advisory_lock(${LEADER_LOCK}) AS leads`);
  if (!leads) {
    const message = `Another ray is using the database ${session.name}`;
    throw refusal({ code: "conflict", message, hint: "Stop it first" });
  }
  await session.script(END_FORMER_WRITER);
  const fence = randomInt(1, 2 ** 48);
  await session.script(`SELECT pg_advisory_lock(${fence}), pg_advisory_xact_lock(${WRITE_LOCK})`);
  // The last leader may have been newer, and have upgraded the tables just before it stopped.
  await formatOf(session);
  return fence;
}

/** In one transaction, so a failure or a crash changes nothing. */
async function migrate(session: Session): Promise<void> {
  await session.script(`BEGIN; SELECT pg_advisory_xact_lock(${WRITE_LOCK})`);
  // With IF NOT EXISTS, it would need the right to create a schema even where one was made for ray.
  const { found } = await session.script("SELECT to_regnamespace('rayline') AS found");
  if (!found) await session.script("CREATE SCHEMA rayline");
  for (const migration of MIGRATIONS.slice(await formatOf(session))) {
    await session.script(migration);
  }
  await session.script(NO_STATISTICS);
  await session.script(`UPDATE format SET version = ${MIGRATIONS.length}; COMMIT`);
}

async function checkRights(session: Session, role: SessionOptions["role"]): Promise<void> {
  const rights = role === "reader" ? "SELECT" : "SELECT,INSERT,UPDATE,DELETE";
  const { relname, needed } = await session.script(
    `SELECT relname, needed FROM pg_class, unnest('{${rights}}'::text[]) AS needed
     WHERE relnamespace = 'rayline'::regnamespace AND relkind = 'r'
       AND NOT has_table_privilege(oid, needed) LIMIT 1`,
  );
  if (relname === undefined) return;
  const message = `Cannot use the database ${session.name}: ` +
    `its user lacks ${needed} on the table rayline.${relname}`;
  throw refusal({ code: "bad_config", message, hint: RIGHTS_HINT });
}

function notUpToDate(name: string, format: number): Error {
  return refusal({
    code: "unavailable",
    message: format === 0
      ? `${name} holds no tables of ray's`
      : `${name} was written by an older ray (format ${format})`,
    hint: format === 0 ? NO_TABLES_HINT : "Start ray serve on it, which upgrades it",
  });
}
