import type { Connection } from "../http/connection.ts";
import type { Replies } from "../types/replies.ts";

/** A `[limit.NAME]` table of the daemon's config, with its `uses` and the front of its `queue`. */
export type Limit = Replies["Limit"];

export class Limits {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** The limits that the daemon's runs share, by name. */
  list(): Promise<Limit[]> {
    const { project } = this.#connection;
    return this.#connection.call("GET", "/v1/api/limits", { query: { project } });
  }
}
