import type { Connection } from "../http/connection.ts";
import type { Replies } from "../types/replies.ts";

const PATH = "/v1/api/deliveries";

export type Webhook = Replies["Webhook"];
/** `actions` is what it has done, and `reason` why it failed or was ignored. */
export type Delivery = Replies["Delivery"];
export type DeliveryDetail = Replies["DeliveryDetail"];

export interface DeliveryFilter {
  webhook?: string;
  status?: Delivery["status"];
  limit?: number;
  cursor?: string;
}

export class Webhooks {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** The project's webhooks, which the daemon's config sets. */
  list(): Promise<Webhook[]> {
    const { project } = this.#connection;
    return this.#connection.call("GET", "/v1/api/webhooks", { query: { project } });
  }

  /** One page of deliveries, newest first. */
  deliveries(
    filter: DeliveryFilter = {},
  ): Promise<{ deliveries: Delivery[]; page: Replies["Page"] }> {
    const { project } = this.#connection;
    return this.#connection.call("GET", PATH, { query: { project, ...filter } });
  }

  delivery(id: number): Promise<DeliveryDetail> {
    return this.#connection.call("GET", `${PATH}/${id}`);
  }

  /** Puts a failed or ignored delivery through the rules again, and gives what came of that. */
  retry(id: number): Promise<Delivery> {
    return this.#connection.call("POST", `${PATH}/${id}/retry`);
  }
}
