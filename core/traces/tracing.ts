import type { Engine } from "../engine/engine.ts";
import type { DaemonPool } from "../base/pool.ts";
import { projectsBy } from "../store/projects.ts";
import type { TraceStore } from "../store/traces/store.ts";
import { forgetOlder, forgetTraces, forgetUser, type Forgotten } from "./forget.ts";
import { Forwarder, type ForwardOptions } from "./forwarder.ts";
import { Outbox } from "./outbox/outbox.ts";
import { Pipeline, type PipelineOptions } from "./pipeline.ts";
import { StoreKeeper } from "./store_keeper.ts";

export type { Forgotten };

export interface TracingOptions extends PipelineOptions {
  forward?: ForwardOptions;
}

/**
 * The trace store may be locked, full or broken at any time. A call then throws `store_busy` or
 * `unavailable` at once, and a later one tries again.
 *
 * The `forget` calls work in slices, and take a trace's spans, scores, words in the search index and
 * place in the forward queue with it. Freed space is zeroed; emptying the WAL and shrinking the file
 * are left to the caller. Delete runs first: the outbox is their journal, so it goes with them.
 */
export interface Tracing extends AsyncDisposable {
  /** Throws if the trace store cannot be read. */
  check(): Promise<void>;
  /** Outside any transaction. Reach named queries by `store.queries(auditQueries)`. */
  read<T>(work: (store: TraceStore) => T): T;
  /** Resolves once `work` is on disk. Calls that arrive together share one commit. */
  transact<T>(work: (store: TraceStore) => T): Promise<T>;
  /** For the traces of deleted runs. Their spans that a worker still sends are dropped too. */
  forgetTraces(project: string, traceIds: string[]): Promise<Forgotten>;
  /** Every trace that has a span of this user, and the user's other scores. */
  forgetUser(project: string, plainUserId: string): Promise<Forgotten>;
  /** Traces whose last span is older than the cutoff, except those of live runs. */
  forgetOlder(project: string, cutoffMs: number): Promise<Forgotten>;
  /** The projects that have a trace or a score. */
  projects(): string[];
  /** Lands the spans that runs have just made, so that a read sees them. It never throws. */
  catchUp(): Promise<void>;
  /** For the functions of this folder that take in, read and score traces. */
  pipeline: Pipeline;
}

export function openTracing(
  { engine, pool }: { engine: Engine; pool: DaemonPool },
  options: TracingOptions = {},
): Tracing {
  const held = new AsyncDisposableStack();
  const keeper = held.use(new StoreKeeper(pool.traceFile));
  const forwarder = options.forward && held.use(new Forwarder(keeper, engine, options.forward));
  const { sample, noRedact, redactKey, maskedNames } = options;
  const pipeline = new Pipeline(keeper, engine, {
    sample,
    noRedact,
    redactKey,
    maskedNames,
    isForwarded: forwarder !== undefined,
  }, () => forwarder?.wake());
  const outbox = held.use(new Outbox(engine, pipeline));
  const check = () => Promise.try(() => void keeper.read(({ traces }) => traces.lastId.one()));
  check().catch(engine.report);
  return {
    pipeline,
    check,
    catchUp: () => outbox.catchUp(),
    read: (work) => keeper.read(work),
    transact: (work) => keeper.transact(work),
    forgetTraces: (project, traceIds) => forgetTraces(pipeline, project, traceIds),
    forgetUser: (project, plainUserId) => forgetUser(pipeline, project, plainUserId),
    forgetOlder: (project, cutoffMs) => forgetOlder(pipeline, engine.store, project, cutoffMs),
    projects: () => keeper.read(({ traces }) => [...projectsBy(traces.projectAfter)]),
    [Symbol.asyncDispose]: () => held.disposeAsync(),
  };
}
