import type { Connection } from "../http/connection.ts";
import type { Replies } from "../types/replies.ts";

/** `lastTick` is the outcome of the last due time, with a `count` of how many in a row had it. */
export type Schedule = Replies["Schedule"];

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
