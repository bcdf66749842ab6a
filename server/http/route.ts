import type * as z from "zod";
import type { Core } from "../../core/core.ts";
import type { KeyScope } from "../../protocol/key_scopes.ts";
import type * as Replies from "../../protocol/replies/mod.ts";
import type { Access } from "./access/guard.ts";
import type { Caller } from "./access/keys.ts";
import type { RequestTimeouts } from "./body.ts";
import type { Streams } from "./streams.ts";

type ParamsOf<Path extends string> = Path extends `${string}:${infer Name}/${infer Rest}`
  ? Name | ParamsOf<Rest>
  : Path extends `${string}:${infer Name}{${string}` ? Name
  : Path extends `${string}:${infer Name}` ? Name
  : never;

/** The HTTP side of the daemon. */
export interface Daemon {
  core: Core;
  access: Access;
  timeouts: RequestTimeouts;
  streams: Streams;
}

export interface Call<Path extends string = string, Body = unknown, Query = unknown> {
  core: Core;
  daemon: Daemon;
  caller: Caller;
  request: Request;
  /** For a long poll. It aborts when the caller hangs up, or their key is revoked. */
  readonly signal: AbortSignal;
  params: Record<ParamsOf<Path>, string>;
  query: Query;
  body: Body;
}

/** One route, with all that guards it, checks it and describes it in OpenAPI. */
export interface Route<
  Path extends string = string,
  Body = unknown,
  Query = unknown,
  Reply = unknown,
> {
  method: "GET" | "POST" | "DELETE";
  path: Path;
  summary: string;
  /** What the caller's key needs. A `public` route needs none. */
  scope: KeyScope | "public";
  /** Whether it is refused by a daemon that has no run store. */
  needsRuns?: boolean;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** By media type, for a handler that reads the body itself. */
  rawBodies?: Record<string, z.ZodType>;
  /** The error code for any invalid body, where the body is a document and not parameters. */
  bodyErrorCode?: "bad_request";
  /** Picks the reply's schema, which is loaded only for OpenAPI. Or gives its media type. */
  reply?: ((replies: typeof Replies) => z.ZodType<Reply>) | `${string}/${string}`;
  /** The status of a successful reply. The default is 200. */
  status?: number;
  /** Gives a Response, or a value to send as JSON. */
  handle(call: Call<Path, Body, Query>): NoInfer<Reply | Response | Promise<Reply | Response>>;
}

export function route<Path extends string, Body, Query, Reply>(
  definition: Route<Path, Body, Query, Reply>,
): Route {
  return definition as unknown as Route;
}

/** The two APIs word their errors differently, and only one knows projects. */
export function apiOf(path: string): "v1" | "raymond" {
  return /^\/(v1\/|hooks\/|healthz|readyz|metrics|openapi)/.test(path) ? "v1" : "raymond";
}
