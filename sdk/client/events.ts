import type { Connection } from "../http/connection.ts";
import { givenOrRandomKey } from "../random.ts";
import type { Receipt } from "../types/runs.ts";

export interface PublishOptions {
  event: string;
  key: string;
  payload?: unknown;
  /** A repeat of it within a day is a `duplicate`. By default each call has its own. */
  eventId?: string;
}

export class Events {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Hands the event to one run that waits for its name and key, or parks it until one does. */
  publish(options: PublishOptions): Promise<Receipt> {
    const { project } = this.#connection;
    const body = { project, ...options, eventId: givenOrRandomKey(options.eventId) };
    return this.#connection.call("POST", "/v1/api/events", { body });
  }
}
