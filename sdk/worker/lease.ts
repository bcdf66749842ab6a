// The worker's side of the wire. It stays in snake_case: renaming would cost time on every step.

import type { Effect } from "../types/definitions.ts";

export interface Lease {
  lease_id: string;
  run_id: string;
  definition_id: string;
  definition_version: number;
  step_key: string;
  attempt: number;
  effect: Effect;
  /** Whether the claim has marked it started already. */
  started?: boolean;
  deadline_ms?: number;
  idempotency_key: string;
  input?: unknown;
  /** The run's results that neither its claim named nor an earlier lease of the reply carried. */
  new_results: { key: string; revision: number; value: unknown }[];
  /** Made from those by this worker. */
  prior: unknown;
  state: Record<string, unknown>;
  correlation: Record<string, string>;
  trace_id: string;
  span_id: string;
}

/** How the daemon took one of the results that a claim carried. */
export interface Verdict {
  status: number;
  body: unknown;
}

export interface ClaimAnswer {
  leases: Lease[];
  results?: Verdict[];
}

/** The most leases that a claim may ask for, and the most results that it may carry. */
export const MAX_PER_CLAIM = 100;
