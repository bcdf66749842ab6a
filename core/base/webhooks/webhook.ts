// An incoming webhook as the config gives it, and what its rules read of a delivery.

import { follow, type Reader } from "../expressions/path.ts";
import type { Predicate } from "../expressions/predicate.ts";
import type { Json } from "../json.ts";

export const SENDER_NAMES = ["github", "standard", "slack", "token"] as const;

export interface Webhook {
  name: string;
  verify: typeof SENDER_NAMES[number];
  secret: string;
  project: string;
  /** A template for whose delivery it is, where the sender's own field is not wanted. */
  userId?: string;
  /** Each one whose `when` holds acts, in this order. */
  rules: Rule[];
}

export interface Rule {
  when?: Predicate;
  kind: "workflow" | "event";
  /** The workflow to start, or the event to publish. */
  target: string;
  /** Templates: the run's input or the event's payload, the run's title, and the event's key. */
  input: Json;
  title?: string;
  key?: string;
}

/** A delivery as it is stored, and as the paths of a rule see it. */
export type Content = { headers: Record<string, string>; body: Json };

/** Only headers that say what was sent are kept, since any other may hold a credential. */
export function isKeptHeader(name: string): boolean {
  return /^(x-([a-z]+-)?(event|delivery)(-[a-z]+)?|webhook-id|idempotency-key|user-agent)$/
    .test(name);
}

export function readerOf(content: Content): Reader {
  return (path) => follow(content, path);
}
