import type { Connection } from "../http/connection.ts";
import type { Replies } from "../types/replies.ts";

export type WorkerList = Replies["WorkerList"];

export class Workers {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** The `workers` of every form, and the `unserved` work that has none. */
  list(): Promise<WorkerList> {
    const { project } = this.#connection;
    return this.#connection.call("GET", "/v1/api/workers", { query: { project } });
  }
}
