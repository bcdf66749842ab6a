// What the daemon's thread and the front thread say to each other.

import type { Peer } from "../http/access/owner.ts";

/** A small body goes whole, since passing a stream between threads costs a quarter of a millisecond. */
export type SentBody = Uint8Array<ArrayBuffer> | ReadableStream<Uint8Array> | null;

/** `away` is a daemon that cannot use its database. */
export type Role = "leader" | "standby" | "away";

export interface SentRequest {
  id: number;
  method: string;
  url: string;
  headers: [string, string][];
  body: SentBody;
  peer: Peer;
}

export interface SentResponse {
  id: number;
  status: number;
  headers: [string, string][];
  body: SentBody;
  /** What the guard has learnt of the connection, for its later requests. */
  isOwner?: boolean;
}

export type ToFront =
  | { kind: "listen"; host: string; port: number; blockedSince: Float64Array }
  | { kind: "role"; role: Role }
  | ({ kind: "response" } & SentResponse)
  | { kind: "close" };

export type FromFront =
  | { kind: "listening"; addr: Deno.NetAddr }
  | { kind: "error"; message: string }
  | ({ kind: "request" } & SentRequest)
  | { kind: "hung_up"; id: number }
  | { kind: "closed" };

export function send(port: Pick<MessagePort, "postMessage">, message: ToFront | FromFront): void {
  const isStream = "body" in message && message.body instanceof ReadableStream;
  port.postMessage(message, isStream ? [message.body as ReadableStream] : []);
}
