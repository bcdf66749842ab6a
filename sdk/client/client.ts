import {
  Connection,
  type ConnectionOptions,
  type RequestOptions,
  type StreamOptions,
} from "../http/connection.ts";
import type { Frame } from "../http/frames.ts";
import { givenOrRandomKey } from "../random.ts";
import type {
  CodeBody,
  Definition,
  DefinitionBody,
  DefinitionDocument,
  StoredDefinition,
} from "../types/definitions.ts";
import type { Replies } from "../types/replies.ts";
import type { Receipt } from "../types/runs.ts";
import { Asks } from "./asks.ts";
import { Limits } from "./limits.ts";
import { Runs } from "./runs.ts";
import { Traces } from "./traces.ts";
import { Webhooks } from "./webhooks.ts";
import { Workers } from "./workers.ts";

const PATH = "/v1/api/definitions";

export type ClientOptions = ConnectionOptions;

/**
 * A client of one daemon. It holds nothing that needs closing.
 *
 * ```ts
 * const ray = new Rayline({ endpoint: "http://localhost:8080" });
 * const { output } = await ray.runs.startAndWait({ definitionId: "greet", input: "world" });
 * ```
 */
export class Rayline {
  readonly runs: Runs;
  readonly asks: Asks;
  readonly events: Events;
  readonly definitions: Definitions;
  readonly schedules: Schedules;
  readonly workers: Workers;
  readonly limits: Limits;
  readonly webhooks: Webhooks;
  readonly traces: Traces;
  /** @internal Shared with the worker. */
  readonly connection: Connection;

  constructor(options: ClientOptions) {
    this.connection = new Connection(options);
    this.runs = new Runs(this.connection);
    this.asks = new Asks(this.connection);
    this.events = new Events(this.connection);
    this.definitions = new Definitions(this.connection);
    this.schedules = new Schedules(this.connection);
    this.workers = new Workers(this.connection);
    this.limits = new Limits(this.connection);
    this.webhooks = new Webhooks(this.connection);
    this.traces = new Traces(this.connection);
  }

  /** Calls any route with the client's key. No field is renamed, and no project is added. */
  async request<Answer = unknown>(
    method: string,
    path: string,
    options?: RequestOptions,
  ): Promise<Answer> {
    return await this.connection.request(method, path, options) as Answer;
  }

  /** Reads any route's server-sent events as they are, over one connection. */
  stream<Data = unknown>(path: string, options?: StreamOptions): AsyncGenerator<Frame<Data>, void> {
    return this.connection.stream(path, options) as AsyncGenerator<Frame<Data>, void>;
  }
}

export class Definitions {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Stores a document or a built workflow. A body that is already stored keeps its version. */
  create<Body extends DefinitionBody | CodeBody = DefinitionBody>(
    source: DefinitionDocument<Body> | { document(): DefinitionDocument<Body> },
  ): Promise<StoredDefinition> {
    const body = "document" in source ? source.document() : source;
    const { project } = this.#connection;
    return this.#connection.call("POST", PATH, { body, query: { project } });
  }

  /** Every stored version, by id and then highest first. */
  list(filter: { id?: string } = {}): Promise<Definition[]> {
    const { project } = this.#connection;
    return this.#connection.call("GET", PATH, { query: { project, ...filter } });
  }

  /** One version, by default the highest. */
  get(id: string, options: { version?: number } = {}): Promise<Definition> {
    const query = { project: this.#connection.project, ...options };
    return this.#connection.call("GET", `${PATH}/${encodeURIComponent(id)}`, { query });
  }
}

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
