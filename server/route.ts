import type * as z from "zod";
import type { Daemon } from "./daemon.ts";

type ParamsOf<Path extends string> = Path extends `${string}:${infer Name}/${infer Rest}`
  ? Name | ParamsOf<Rest>
  : Path extends `${string}:${infer Name}` ? Name
  : never;

export interface Call<Path extends string = string, Body = unknown> {
  daemon: Daemon;
  request: Request;
  params: Record<ParamsOf<Path>, string>;
  body: Body;
}

export interface Route<Path extends string = string, Body = unknown> {
  method: "GET" | "POST" | "DELETE";
  path: Path;
  summary: string;
  body?: z.ZodType<Body>;
  /** Of a reply that is not a Response. The default is 200. */
  status?: number;
  /** Gives a Response, or a value to send as JSON. */
  handle(call: Call<Path, Body>): unknown;
}

export function route<Path extends string, Body>(definition: Route<Path, Body>): Route {
  return definition as unknown as Route;
}
