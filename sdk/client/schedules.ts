import type { Connection } from "../http/connection.ts";

export interface Schedule {
  workflow: string;
  cron: string;
  timezone: string;
  overlap: "skip" | "allow";
  catchUp: boolean;
  nextAt?: string;
  lastAt?: string;
  lastRunId?: string;
  /** What came of the last due time. `count` is how many in a row had that outcome. */
  lastTick?: {
    dueAt: string;
    outcome: "started" | "skipped" | "failed" | "missed";
    error?: string;
    count: number;
  };
}

export class Schedules {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** The project's schedules, which the daemon's config sets. */
  list(): Promise<Schedule[]> {
    return this.#connection.call("GET", "/v1/api/schedules", {
      query: { project: this.#connection.project },
    });
  }
}
