import { SqliteDatabase } from "../../core/store/sqlite/database.ts";
import { dumpOf } from "../support/postgres.ts";
import { createStepsWorld } from "../support/steps.ts";

const TRACE_TABLES = /^(traces|spans|spend_below|words.*|scores|audit|ingest_keys)$/;

export const traceId = (number) => number.toString(16).padStart(32, "0");
export const spanId = (number) => number.toString(16).padStart(16, "0");
export const at = (seconds) => new Date(Date.UTC(2027, 0, 1) + seconds * 1000).toISOString();

/** Span 1 is its trace's root, and the others hang off it. Trace n starts n seconds in. */
export const span = (trace, number, more = {}) => ({
  trace_id: traceId(trace),
  span_id: spanId(number),
  parent_span_id: number === 1 ? undefined : spanId(1),
  name: `span ${number}`,
  kind: "generic",
  status: "ok",
  start_time: at(trace),
  end_time: at(trace + 1),
  ...more,
});

/** A daemon, with the calls that write and read its traces. */
export async function createLab(options, files) {
  const world = await createStepsWorld(options, files);
  const lab = Object.assign(world, {
    ingest: async (...spans) => (await world.post("/v1/ingest", { spans })).body,
    trace: async (id, query = "") =>
      (await world.get(`/v1/api/traces/${typeof id === "number" ? traceId(id) : id}${query}`)).body,
    async traceOf({ id }) {
      return await lab.trace((await world.get(`/v1/api/runs/${id}`)).body.run.trace_id);
    },
    list: async (query) => (await world.get(`/v1/api/traces?${new URLSearchParams(query)}`)).body,
    /** The numbers of the traces that the list gives. */
    found: async (query) => (await lab.list(query)).traces.map((one) => parseInt(one.trace_id, 16)),
    /** The trace store's file and its WAL, or its rows in PostgreSQL. */
    storedBytes: () =>
      world.database
        ? dumpOf(world.database.url, (table) => TRACE_TABLES.test(table))
        : ["", "-wal"].map((suffix) => Deno.readFileSync(world.pool.traceFile + suffix))
          .map((bytes) => new TextDecoder("latin1").decode(bytes)).join(""),
  });
  return lab;
}

export const outline = ({ spans }) => spans.map((one) => `${one.kind} ${one.name} ${one.status}`);
export const named = ({ spans }, name) => spans.find((one) => one.name === name);

/** The daemon's own connection to the trace store, caught as it begins a write. */
export async function openConnection(lab) {
  const { beginWrite } = SqliteDatabase.prototype;
  let caught;
  SqliteDatabase.prototype.beginWrite = function () {
    if (this.path === Deno.realPathSync(lab.pool.traceFile)) caught = this;
    beginWrite.call(this);
  };
  await lab.ingest();
  SqliteDatabase.prototype.beginWrite = beginWrite;
  return caught;
}
