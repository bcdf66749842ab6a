// The worker's side of the wire. It stays in snake_case: renaming would cost time on every step.

export type {
  Ack,
  Claimed,
  HistoryEntry,
  HistoryPage,
  Lease,
} from "../../protocol/replies/leases.ts";

/** The most leases that a claim may ask for, and the most results that it may carry. */
export const MAX_PER_CLAIM = 100;
