import { Endpoints, type Target } from "../../protocol/endpoints.ts";
import { fromWire, toWire } from "../casing.ts";
import { ApiError, ConnectionError } from "../errors.ts";
import { parseExactly, type ParseJson, toJson } from "../json.ts";
import { after, onAbort } from "../timers.ts";
import { type Frame, FrameParser, jsonOrText } from "./frames.ts";
import { isFromStandby, isRetryable, retrying } from "./retry.ts";
import {
  fetchTransport,
  nodeTransport,
  timedOut,
  TOKEN_HEADER,
  type Transport,
} from "./transport.ts";

const TRIES = 3;
/** A takeover takes about a second, so a longer pause would be most of the outage. */
const LEADER_RETRY_MS = 500;
/** A little over the daemon's own limit, so that its answer comes first. */
const DEFAULT_TIMEOUT_MS = 35_000;
/** The daemon sends comments on a quiet stream, so this much silence means a dead connection. */
const STREAM_IDLE_TIMEOUT_MS = 90_000;

export interface ConnectionOptions {
  /**
   * The daemon's address, such as `http://localhost:8080`. For a leader and its standbys, list them
   * all, or their balancer alone: a call then waits up to `timeoutMs` for one to lead.
   */
  endpoint: string | string[];
  apiKey?: string;
  /** The person whom a key with `act_as` acts for. */
  actAs?: string;
  /** By default the key's only project, or `default`. */
  project?: string;
  /** How long one try may take, on top of any time that it asks the daemon to wait. */
  timeoutMs?: number;
  /** By default `node:http` under Node, and `fetch` elsewhere. */
  transport?: Transport;
  /** Reads each answer. By default an integer past 2^53 becomes a BigInt. */
  parseJson?: ParseJson;
}

export interface RequestOptions {
  /** Sent as JSON. */
  body?: unknown;
  /** Parameters that are undefined are left out. */
  query?: Record<string, unknown>;
  signal?: AbortSignal;
  /** Whether sending it twice is harmless, so that it may be retried. By default, all but POST. */
  repeatable?: boolean;
}

export interface StreamOptions extends Pick<RequestOptions, "query" | "signal"> {
  /** The `id` of the last frame seen, to resume after it. */
  lastEventId?: string | number;
}

interface SendOptions extends Pick<RequestOptions, "query" | "signal"> {
  json?: string;
  /** How long the daemon was asked to hold its answer. */
  waitMs?: number;
}

/** HTTP to the daemon: its address and key, timeouts, retries and refusals. */
export class Connection {
  readonly project: string | undefined;
  readonly parseJson: ParseJson;
  /** Distinguishes a daemon that is down for now from a wrong address. */
  hasBeenAnswered = false;
  readonly #endpoints: Endpoints;
  readonly #waitsForLeader: boolean;
  #headers: Record<string, string>;
  readonly #timeoutMs: number;
  /** By endpoint. */
  readonly #transports = new Map<string, Transport>();

  constructor(options: ConnectionOptions) {
    const { endpoint = "", apiKey, actAs, project, timeoutMs, transport, parseJson } = {
      ...options,
    };
    const urls = [endpoint].flat().map(baseUrlOf);
    if (urls.length === 0) throw new TypeError("The list of endpoints is empty");
    this.project = project;
    this.#waitsForLeader = Array.isArray(endpoint);
    this.#endpoints = new Endpoints(urls, async (base, path, timeoutMs) => {
      const request = { method: "GET", url: base + path, headers: {} };
      return (await this.#transports.get(base)!.send(request, timeoutMs)).status;
    });
    this.#headers = apiKey?.trim() ? { authorization: `Bearer ${apiKey.trim()}` } : {};
    if (actAs !== undefined) this.#headers["x-forwarded-user"] = actAs;
    this.#timeoutMs = timeoutMs ?? DEFAULT_TIMEOUT_MS;
    for (const url of urls) {
      this.#transports.set(url, transport ?? nodeTransport(url) ?? fetchTransport());
    }
    this.parseJson = parseJson ?? parseExactly;
  }

  /** The headers that identify the caller: its key, or the token that the daemon gave it. */
  get credentials(): Record<string, string> {
    return this.#headers;
  }

  /** A request, by default repeatable, whose fields, and those of its answer, are camelCase. */
  async call<Answer>(
    method: string,
    path: string,
    { body, query, signal, repeatable = true }: Omit<RequestOptions, "body" | "query"> & {
      body?: object;
      query?: object;
    } = {},
  ): Promise<Answer> {
    const wire = { body: body && toWire(body), query: query && toWire(query) };
    return fromWire(await this.request(method, path, { ...wire, signal, repeatable }));
  }

  request(method: string, path: string, options: RequestOptions = {}): Promise<unknown> {
    const { body, query, signal, repeatable = method.toUpperCase() !== "POST" } = options;
    const sent = { json: toJson(body), query, signal };
    if (repeatable) return this.sendRepeatably(method, path, sent);
    // It gets one try, which must not go to a leader that has gone since the last call.
    this.#endpoints.recheckLeader();
    return this.#retrying(() => this.send(method, path, sent), isFromStandby, signal);
  }

  sendRepeatably(method: string, path: string, options: SendOptions): Promise<unknown> {
    return this.#retrying(() => this.send(method, path, options), isRetryable, options.signal);
  }

  /** One try. */
  async send(method: string, path: string, options: SendOptions): Promise<unknown> {
    const { json, query, signal, waitMs = 0 } = options;
    const route = routeOf(path, query);
    const target = await this.#endpoints.choose(signal);
    const headers = json ? { ...this.#headers, "content-type": "application/json" } : this.#headers;
    const request = { method, url: target.url + route, headers, body: json, signal: target.signal };
    const { status, text, token } = await this.#transports.get(target.url)!
      .send(request, this.#timeoutMs + waitMs)
      .catch((error) => throwConnectionError(target, error, signal));
    target.done(status);
    this.#keepToken(token);
    if (status >= 300) throw new ApiError(status, jsonOrText(text, this.parseJson));
    this.hasBeenAnswered = true;
    return text === "" ? undefined : jsonOrText(text, this.parseJson);
  }

  /** An answer of any size. It resolves as soon as that begins, and the caller reads the body. */
  async download(path: string, query: Record<string, unknown>): Promise<Response> {
    const route = routeOf(path, query);
    const exchange = new AbortController();
    const target = await this.#endpoints.choose(exchange.signal);
    const { url, signal } = target;
    const response = await this.#transports.get(url)!
      .open({ method: "GET", url: url + route, headers: this.#headers, signal })
      .finally(after(this.#timeoutMs, () => exchange.abort(timedOut(this.#timeoutMs))))
      .catch((error) => throwConnectionError(target, error, undefined));
    target.done(response.status);
    this.#keepToken(response.headers.get(TOKEN_HEADER));
    if (response.ok) return response;
    throw new ApiError(response.status, jsonOrText(await response.text(), this.parseJson));
  }

  /**
   * One connection's frames, which with `json` answer a POST. It ends if the daemon closes the
   * stream, and throws if it breaks.
   */
  async *stream(
    path: string,
    options: StreamOptions = {},
    json?: string,
  ): AsyncGenerator<Frame, void> {
    const { lastEventId, query, signal } = options;
    const route = routeOf(path, query);
    const headers: Record<string, string> = { ...this.#headers, accept: "text/event-stream" };
    if (lastEventId !== undefined) headers["last-event-id"] = String(lastEventId);
    if (json) headers["content-type"] = "application/json";
    const exchange = new AbortController();
    const target = await this.#endpoints.choose(signal);
    const stopListening = onAbort(target.signal, () => exchange.abort());
    let status: number | undefined;
    const withIdleTimeout = <Value>(pending: Promise<Value>): Promise<Value> =>
      pending
        .finally(
          after(STREAM_IDLE_TIMEOUT_MS, () => exchange.abort(timedOut(STREAM_IDLE_TIMEOUT_MS))),
        )
        .catch((error) => throwConnectionError(target, error, signal));
    try {
      const request = {
        method: json ? "POST" : "GET",
        url: target.url + route,
        headers,
        body: json,
        signal: exchange.signal,
      };
      const response = await withIdleTimeout(this.#transports.get(target.url)!.open(request));
      status = response.status;
      this.#keepToken(response.headers.get(TOKEN_HEADER));
      if (!response.ok) {
        const text = await withIdleTimeout(response.text());
        throw new ApiError(response.status, jsonOrText(text, this.parseJson));
      }
      const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
      const parser = new FrameParser(this.parseJson);
      while (reader) {
        const { done, value } = await withIdleTimeout(reader.read());
        if (done) return;
        yield* parser.push(value);
      }
    } finally {
      target.done(status);
      stopListening();
      exchange.abort();
    }
  }

  #keepToken(token: string | null | undefined): void {
    if (token) this.#headers = { ...this.#headers, [TOKEN_HEADER]: token };
  }

  #retrying(
    attempt: () => Promise<unknown>,
    mayRepeat: (error: unknown) => boolean,
    signal: AbortSignal | undefined,
  ): Promise<unknown> {
    const untilMs = performance.now() + this.#timeoutMs;
    const isWaitingForLeader = (): boolean =>
      this.#waitsForLeader && this.#endpoints.hasAnswered && performance.now() < untilMs;
    return retrying(attempt, {
      shouldRetry: (error, tries) => mayRepeat(error) && (tries < TRIES || isWaitingForLeader()),
      signal,
      maxDelayMs: LEADER_RETRY_MS,
    });
  }
}

function baseUrlOf(endpoint: string): string {
  if (/^https?:\/\/[^/]/.test(endpoint)) return new URL(endpoint).href.replace(/\/+$/, "");
  throw new TypeError(`The endpoint "${endpoint}" is not a URL like http://localhost:8080`);
}

function routeOf(path: string, query: Record<string, unknown> | undefined): string {
  if (!path.startsWith("/")) throw new TypeError(`The path "${path}" must begin with a slash`);
  const given = Object.entries(query ?? {}).filter(([, value]) => value !== undefined);
  if (given.length === 0) return path;
  const search = new URLSearchParams(given.map(([name, value]) => [name, textOf(value)]));
  return `${path}${path.includes("?") ? "&" : "?"}${search}`;
}

function throwConnectionError(
  target: Target,
  cause: unknown,
  signal: AbortSignal | undefined,
): never {
  target.done(undefined);
  signal?.throwIfAborted();
  throw new ConnectionError(target.url, target.signal?.reason ?? cause);
}

function textOf(value: unknown): string {
  return value instanceof Date ? value.toISOString() : `${value}`;
}
