import type { ProjectQueue } from "../store/queue.ts";
import { type Claim, stepsWanted } from "./queue.ts";

/** Longer than any long poll, so that a worker which is waiting always counts. */
const RECENT_MS = 90_000;
const MAX_REMEMBERED = 10_000;

type Asker = Pick<Claim, "project" | "workerId" | "definitions">;

/** What each worker has lately asked for. It informs people, and decides nothing. */
export class WorkerPresence {
  /** By worker, and then by what it asks for: old and new code may share an id during a deploy. */
  readonly #workers = new Map<string, Map<string, { asker: Asker; lastMs: number }>>();
  readonly #recentMs: number;
  #count = 0;

  /** A worker whose slots are all taken is heard from only once in each lease. */
  constructor(leaseTtlMs: number) {
    this.#recentMs = Math.max(RECENT_MS, leaseTtlMs);
  }

  note(asker: Asker, nowMs: number): void {
    if (this.#count >= MAX_REMEMBERED) {
      this.#workers.clear();
      this.#count = 0;
    }
    const asked = this.#workers.get(workerKey(asker)) ?? new Map();
    const before = asked.size;
    this.#workers.set(workerKey(asker), asked.set(wantedKey(asker), { asker, lastMs: nowMs }));
    this.#count += asked.size - before;
  }

  /** A worker that has not claimed since the daemon started serves at least the version it holds. */
  noteHeartbeat(workerId: string, held: ProjectQueue, nowMs: number): void {
    const definitions = [{ id: held.definitionId, version: held.definitionVersion }];
    const asker = { project: held.project, workerId, definitions };
    const asked = this.#workers.get(workerKey(asker));
    if (!asked) return this.note(asker, nowMs);
    for (const sighting of asked.values()) sighting.lastMs = nowMs;
  }

  /** A worker that hangs up on its poll has stopped or died. */
  forget(asker: Asker): void {
    const asked = this.#workers.get(workerKey(asker));
    if (asked?.delete(wantedKey(asker))) this.#count--;
    if (asked?.size === 0) this.#workers.delete(workerKey(asker));
  }

  hasWorker(queue: ProjectQueue, nodeId: string, nowMs: number): boolean {
    return this.#recent(queue.project, nowMs).some((asker) => {
      const wanted = stepsWanted(asker, queue);
      return wanted === "all" || wanted?.(nodeId);
    });
  }

  /** Whether any worker names the workflow, whichever of its versions that worker can serve. */
  isNamed({ project, definitionId }: ProjectQueue, nowMs: number): boolean {
    return this.#recent(project, nowMs)
      .some(({ definitions }) => definitions?.some(({ id }) => id === definitionId));
  }

  *#recent(project: string, nowMs: number): Generator<Asker> {
    for (const asked of this.#workers.values()) {
      for (const { asker, lastMs } of asked.values()) {
        if (asker.project === project && lastMs > nowMs - this.#recentMs) yield asker;
      }
    }
  }
}

function workerKey({ project, workerId }: Asker): string {
  return `${project}\0${workerId}`;
}

function wantedKey({ definitions }: Asker): string {
  return JSON.stringify(definitions ?? null);
}
