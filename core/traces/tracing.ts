// The daemon's only way to the trace store. Every call is asynchronous, and no store handle leaves.
//
// The store may be locked, full or broken at any time. A call then rejects with `store_busy` or
// `unavailable` at once, and a later one tries again.

import { type DaemonPool, traceStoreOf } from "../base/pool.ts";
import type { Prices } from "../base/prices/prices.ts";
import type { Engine } from "../engine/engine.ts";
import { AuditLog } from "./audit_log.ts";
import { deleteOldTraces, deleteTraces, deleteUserTraces } from "./deletion.ts";
import { Forwarder, type ForwardOptions } from "./forwarder.ts";
import { ingest } from "./ingest.ts";
import { Outbox } from "./outbox/outbox.ts";
import { Pipeline, type PipelineOptions } from "./pipeline.ts";
import { listTraces, readTrace } from "./reading.ts";
import { addScore, listScores, scoreTraces } from "./scores.ts";
import { TraceDatabase } from "./trace_database.ts";

export interface TracingOptions extends PipelineOptions {
  forward?: ForwardOptions;
}

export type Tracing = ReturnType<typeof openTracing>;

export function openTracing(
  { engine, pool, prices }: { engine: Engine; pool: DaemonPool; prices: Prices },
  { forward, ...options }: TracingOptions = {},
) {
  const held = new AsyncDisposableStack();
  const db = held.use(new TraceDatabase(traceStoreOf(pool, engine.store.fence)));
  const forwarder = forward && held.use(new Forwarder(db, engine, forward));
  const wakeForwarder = () => forwarder?.wake();
  const pipeline = new Pipeline(db, engine, { ...options, isForwarded: !!forward }, wakeForwarder);
  const outbox = held.use(new Outbox(engine, pipeline));
  const deps = { pipeline, prices, random: engine.random };
  const check = () => db.read(({ traces }) => void traces.lastId.one());
  check().catch(engine.report);
  return {
    /** Rejects if the trace store cannot be read. */
    check,
    /** Writes the spans that runs have just made, so that a read sees them. It never rejects. */
    flush: () => outbox.flush(),
    ingest: ingest.bind(null, deps),
    addScore: addScore.bind(null, deps),
    scoreTraces: scoreTraces.bind(null, deps),
    listTraces: listTraces.bind(null, pipeline),
    readTrace: readTrace.bind(null, db),
    listScores: listScores.bind(null, db),
    deleteTraces: deleteTraces.bind(null, pipeline),
    deleteUserTraces: deleteUserTraces.bind(null, pipeline),
    deleteOldTraces: deleteOldTraces.bind(null, db, engine.store),
    audit: held.use(new AuditLog(db, engine)),
    projects: () => db.projects(),
    isAllWiped: () => db.read(({ file }) => file.isAllWiped()),
    compact: db.compact.bind(db),
    withoutThread: db.withoutThread.bind(db),
    [Symbol.asyncDispose]: () => held.disposeAsync(),
  };
}
