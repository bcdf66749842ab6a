import type { DaemonPool } from "../pool.ts";
import type { Runtime } from "../runtime.ts";
import type { Tracing } from "../traces/tracing.ts";

export type RecordsOptions = Record<never, never>;

export type Records = AsyncDisposable;

export function openRecords(
  _parts: { runtime: Runtime; pool: DaemonPool; tracing: Tracing },
  _options: RecordsOptions = {},
): Records {
  return { [Symbol.asyncDispose]: () => Promise.resolve() };
}
