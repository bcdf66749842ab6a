import type { Engine } from "../engine/engine.ts";
import { RaylineError } from "../errors.ts";
import type { DaemonPool } from "../pool.ts";
import type { TraceStore } from "../store/traces/store.ts";
import type { Prices } from "./prices.ts";
import { StoreKeeper } from "./store_keeper.ts";

export type TracingOptions = Record<never, never>;

export interface Forgotten {
  traces: number;
  spans: number;
  scores: number;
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
}

export function openTracing(
  { pool }: { engine: Engine; pool: DaemonPool; prices: Prices },
  _options: TracingOptions = {},
): Tracing {
  const keeper = new StoreKeeper(pool.traceFile);
  const forget = () =>
    Promise.reject(new RaylineError({ code: "unavailable", message: "No traces are kept yet" }));
  return {
    check: () => Promise.try(() => void keeper.read((store) => store.settings.redactKey.one())),
    read: (work) => keeper.read(work),
    transact: (work) => keeper.transact(work),
    forgetTraces: forget,
    forgetUser: forget,
    forgetOlder: forget,
    projects: () => [],
    [Symbol.asyncDispose]: () => Promise.resolve(keeper[Symbol.dispose]()),
  };
}
