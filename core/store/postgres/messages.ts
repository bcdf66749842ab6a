// What a store's thread and the driver's thread say to each other.

import type { ErrorCode } from "../../base/errors.ts";
import type { Value } from "../query.ts";

export const NO_TABLES_HINT = "Start ray serve on it first";

export interface SessionOptions {
  url: string;
  /** A `leader` writes the run store, and holds the lock. A `writer` writes the trace store. */
  role: "leader" | "writer" | "reader";
  timeoutMs: number;
}

export type Call = [sql: string, values: Value[]];

/** Its calls make one round trip. They stop at the first that fails. */
export interface Batch {
  calls: Call[];
  /** Of the last call. A number asks for the first row of each of that many last calls. */
  wants: "all_rows" | number;
  wantsColumns?: boolean;
}

export interface Answer {
  /** Null for a call whose first row was wanted, and that gave none. */
  rows: (unknown[] | null)[];
  /** How many rows the last call changed. */
  count: number;
  columns?: string[];
}

export interface Failure {
  /** A `statement` failed by its own fault. After a `problem` the session goes on, but not once `lost`. */
  kind: "statement" | "problem" | "lost";
  code?: ErrorCode;
  message: string;
  hint?: string;
}

/** It holds no password. */
export type Opened = { name: string; fence?: number };

export type Request = { open: SessionOptions } | Batch | "close";
export type Reply<T> = { value: T } | { failure: Failure };

/** The thread puts a reply on `port`, and then sets `signal[0]` to 1. */
export type Channel = { id: number; port: MessagePort; signal: Int32Array };

/** Sent when a connection breaks, so that an idle store learns of it too. */
export type Loss = { id: number; failure: Failure };
