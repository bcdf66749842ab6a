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
