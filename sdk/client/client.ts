import {
  Connection,
  type ConnectionOptions,
  type RequestOptions,
  type StreamOptions,
} from "../http/connection.ts";
import type { Frame } from "../http/frames.ts";
import { Definitions } from "./definitions.ts";
import { Events } from "./events.ts";
import { Runs } from "./runs.ts";
import { Schedules } from "./schedules.ts";
import { Traces } from "./traces.ts";

export type ClientOptions = ConnectionOptions;

/**
 * A client of one daemon. It holds nothing that needs closing.
 *
 * ```ts
 * const ray = new Rayline({ endpoint: "http://localhost:8080" });
 * const { output } = await ray.runs.startAndWait({ definitionId: "greet", input: "Ada" });
 * ```
 */
export class Rayline {
  readonly runs: Runs;
  readonly events: Events;
  readonly definitions: Definitions;
  readonly schedules: Schedules;
  readonly traces: Traces;
  /** @internal Shared with the worker. */
  readonly connection: Connection;

  constructor(options: ClientOptions) {
    this.connection = new Connection(options);
    this.runs = new Runs(this.connection);
    this.events = new Events(this.connection);
    this.definitions = new Definitions(this.connection);
    this.schedules = new Schedules(this.connection);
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
