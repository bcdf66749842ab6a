import type { Engine } from "../engine/engine.ts";
import type { DaemonPool } from "../pool.ts";
import type { Prices } from "./prices.ts";

export type TracingOptions = Record<never, never>;

export interface Tracing extends AsyncDisposable {
  /** Throws if the trace store cannot be read. */
  check(): Promise<void>;
}

export function openTracing(
  _parts: { engine: Engine; pool: DaemonPool; prices: Prices },
  _options: TracingOptions = {},
): Tracing {
  return { check: () => Promise.resolve(), [Symbol.asyncDispose]: () => Promise.resolve() };
}
