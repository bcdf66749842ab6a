// What both ends of `ray worker`'s connection agree on. protocol/requests/workers.ts has the requests.

import type { FileChange, SentResult } from "../../../protocol/requests/workers.ts";
import { type Moves, withMovedPaths } from "../../base/moved_paths.ts";
import type { Snapshot } from "../conversations/snapshots.ts";
import type { Control, Job, JobResult, Leftover } from "../work_source.ts";

export const WORKER_PATH = "/v1/api/worker";
/** The two must be of one version, so this connection's shape is no promise to anyone else. */
export const VERSION_HEADER = "x-rayline-version";

/** The reaper counts in whole seconds, and gives a step two to end after SIGTERM. */
const KILL_MARGIN_MS = 5000;

/**
 * All count from a worker's last poll. An outage of one lease may begin just before the next, and
 * must kill nothing. A step is dead before its lease is given away.
 */
export function leaseTimes(
  leaseTtlMs: number,
): { pollMs: number; pollTimeoutMs: number; killMs: number; lostMs: number } {
  const pollMs = leaseTtlMs / 8;
  const killMs = 1.5 * leaseTtlMs;
  return {
    pollMs,
    pollTimeoutMs: Math.max(3 * pollMs, pollMs + 1000),
    killMs,
    lostMs: Math.max(2 * leaseTtlMs, killMs + KILL_MARGIN_MS),
  };
}

export interface SentLease {
  leaseId: string;
  stepKey: string;
  /** Counts from 0. */
  attempt: number;
  job: Job;
  /** For each of the job's `tasks`, its newest revision. */
  revisions: number[];
  /** A blob that lists the workflow's files, as `FileChange`s. */
  workflowHash?: string;
}

export interface WorkerReplies {
  "start": { leaseTtlMs: number; leftovers: Leftover[] };
  "wait": { hasWork: boolean };
  /** The reply comes as soon as its `version` differs from the one that was sent. */
  "poll": {
    version: string;
    leaseTtlMs: number;
    /** All that the daemon has given to this worker, and has no report of. */
    leaseIds: string[];
    controls: { leaseId: string; control: Control }[];
    endedRunIds: string[];
  };
  "exchange": { lease?: SentLease };
  "progress": object;
  "missing-blobs": { hashes: string[] };
  /** In base64. */
  "read-blobs": { bodies: string[] };
  "write-blobs": object;
  "task-files": { revision: number; changes: FileChange[] };
  "read-conversation": { snapshot?: Snapshot };
}

/** The paths in what a step hands on are moved. Those in what is only shown stay as they were. */
export function resultToWire(result: JobResult, moves: Moves): SentResult {
  if (result.kind !== "script") return movedTurn(result, moves);
  const tags = result.tags.tags.map((tag) => ({ ...tag, attributes: [...tag.attributes] }));
  return {
    ...result,
    ...withMovedPaths({ data: result.data, tags: { ...result.tags, tags } }, moves),
  };
}

export function resultFromWire(result: SentResult, moves: Moves): JobResult {
  if (result.kind !== "script") return movedTurn(result, moves);
  const { data, tags } = withMovedPaths({ data: result.data, tags: result.tags.tags }, moves);
  const read = tags.map((tag) => ({ ...tag, attributes: new Map(tag.attributes) }));
  return { ...result, data, tags: { ...result.tags, tags: read } };
}

function movedTurn<Result extends JobResult>(result: Result, moves: Moves): Result {
  if (result.kind !== "turn" || result.turn.kind !== "answered") return result;
  return { ...result, turn: { ...result.turn, text: withMovedPaths(result.turn.text, moves) } };
}

/** A conversation's paths are moved only when it is written out, so the snapshot gathers the moves. */
export function withMoves(snapshot: Snapshot, moves: Moves): Snapshot {
  return { ...snapshot, moves: [...snapshot.moves ?? [], ...moves] };
}
