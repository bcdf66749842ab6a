import type { Connection } from "../http/connection.ts";
import type { Page } from "../types/runs.ts";
import type { Score, SpanStatus, Trace, TraceDetail } from "../types/traces.ts";

const PATH = "/v1/api/traces";

export interface ListTracesOptions {
  /** Words, or their beginnings, to find in spans' names, ids, models, errors, inputs and outputs. */
  q?: string;
  status?: SpanStatus;
  kind?: string;
  name?: string;
  model?: string;
  sessionId?: string;
  userId?: string;
  threadId?: string;
  environment?: string;
  /** The trace has every one of them. */
  tags?: string[];
  from?: string | Date;
  to?: string | Date;
  minDurationMs?: number;
  maxDurationMs?: number;
  minCost?: number;
  maxCost?: number;
  minTokens?: number;
  hasScore?: boolean | string;
  scoreBelow?: number;
  scoreAbove?: number;
  sort?: "start_time" | "duration" | "cost" | "tokens";
  order?: "asc" | "desc";
  limit?: number;
  cursor?: string;
}

export interface ListScoresOptions {
  traceId?: string;
  scorerId?: string;
  source?: Score["source"];
  experimentId?: string;
  minValue?: number;
  maxValue?: number;
  from?: string | Date;
  to?: string | Date;
  limit?: number;
  cursor?: string;
}

export class Traces {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** A trace with its spans. Spans are stored a moment after their step; until then it is a 404. */
  get(traceId: string, options: { include?: "scores" | "all" } = {}): Promise<TraceDetail> {
    const query = { project: this.#connection.project, ...options };
    return this.#connection.call("GET", `${PATH}/${encodeURIComponent(traceId)}`, { query });
  }

  /** One page of traces, by default the newest first. */
  list(options: ListTracesOptions = {}): Promise<{ traces: Trace[]; page: Page }> {
    const { project } = this.#connection;
    return this.#connection.call("GET", PATH, { query: { project, ...options } });
  }

  /** One page of scores, the newest first. */
  scores(options: ListScoresOptions = {}): Promise<{ scores: Score[]; page: Page }> {
    const { project } = this.#connection;
    return this.#connection.call("GET", "/v1/api/scores", { query: { project, ...options } });
  }
}
