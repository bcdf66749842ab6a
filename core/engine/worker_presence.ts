import type { ProjectQueue } from "../store/queue.ts";
import { type Claim, stepsWanted } from "./queue.ts";

/** Longer than any long poll, so that a worker which is waiting always counts. */
const RECENT_MS = 90_000;
const MAX_REMEMBERED = 10_000;

type Claimant = Pick<Claim, "project" | "workerId" | "definitions">;
type Seen = { claimant: Claimant; lastMs: number };

/** What each worker has lately asked for. It is only for display and alerts, never for scheduling. */
export class WorkerPresence {
  /** By worker, and then by what it asks for: old and new code may share an id during a deploy. */
  readonly #workers = new Map<string, Map<string, Seen>>();
  readonly #recentMs: number;
  #count = 0;

  /** A worker whose slots are all taken is heard from only once in each lease. */
  constructor(leaseTtlMs: number) {
    this.#recentMs = Math.max(RECENT_MS, leaseTtlMs);
  }

  note(claimant: Claimant, nowMs: number): void {
    if (this.#count >= MAX_REMEMBERED) {
      this.#workers.clear();
      this.#count = 0;
    }
    const asked = this.#workers.get(workerKey(claimant)) ?? new Map();
    const before = asked.size;
    this.#workers.set(
      workerKey(claimant),
      asked.set(wantedKey(claimant), { claimant, lastMs: nowMs }),
    );
    this.#count += asked.size - before;
  }

  /** A worker that has not claimed since the daemon started serves at least the version it holds. */
  noteHeartbeat(workerId: string, held: ProjectQueue, nowMs: number): void {
    const definitions = [{ id: held.definitionId, version: held.definitionVersion }];
    const claimant = { project: held.project, workerId, definitions };
    const asked = this.#workers.get(workerKey(claimant));
    if (!asked) return this.note(claimant, nowMs);
    for (const seen of asked.values()) seen.lastMs = nowMs;
  }

  /** A worker that hangs up on its poll has stopped or died. */
  forget(claimant: Claimant): void {
    const asked = this.#workers.get(workerKey(claimant));
    if (asked?.delete(wantedKey(claimant))) this.#count--;
    if (asked?.size === 0) this.#workers.delete(workerKey(claimant));
  }

  hasWorker(queue: ProjectQueue, nodeId: string, nowMs: number): boolean {
    return this.#recent(queue.project, nowMs).some(({ claimant }) => {
      const wanted = stepsWanted(claimant, queue);
      return wanted === "all" || wanted?.(nodeId);
    });
  }

  /** Whether any worker names the workflow, whichever of its versions that worker can serve. */
  isNamed({ project, definitionId }: ProjectQueue, nowMs: number): boolean {
    return this.#recent(project, nowMs)
      .some(({ claimant }) => claimant.definitions?.some(({ id }) => id === definitionId));
  }

  /** `workflows` is unset for a worker that takes the steps of any. */
  *list(
    project: string,
    nowMs: number,
  ): Generator<{ workerId: string; workflows?: string[]; lastMs: number }> {
    const byWorker = Map.groupBy(this.#recent(project, nowMs), ({ claimant }) => claimant.workerId);
    for (const [workerId, claims] of byWorker) {
      const named = claims.flatMap(({ claimant }) => claimant.definitions ?? [undefined]);
      const ids = named.every((one) => one !== undefined) ? named.map(({ id }) => id) : undefined;
      const lastMs = Math.max(...claims.map(({ lastMs }) => lastMs));
      yield { workerId, workflows: ids && [...new Set(ids)].sort(), lastMs };
    }
  }

  *#recent(project: string, nowMs: number): Generator<Seen> {
    for (const asked of this.#workers.values()) {
      for (const seen of asked.values()) {
        if (seen.claimant.project === project && seen.lastMs > nowMs - this.#recentMs) yield seen;
      }
    }
  }
}

function workerKey({ project, workerId }: Claimant): string {
  return `${project}\0${workerId}`;
}

function wantedKey({ definitions }: Claimant): string {
  return JSON.stringify(definitions ?? null);
}
