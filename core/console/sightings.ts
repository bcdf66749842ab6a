import type { Claim } from "../engine/claims.ts";
import type { Run } from "../store/runs.ts";

/** Longer than any long poll, so that a worker which is waiting always counts. */
const RECENT_MS = 90_000;
const MAX_REMEMBERED = 10_000;

/** When workers last asked for each definition's steps. It informs people, and decides nothing. */
export class Sightings {
  readonly #lastMs = new Map<string, number>();

  note({ project, definitions = [{ id: "" }] }: Claim, nowMs: number): void {
    if (this.#lastMs.size > MAX_REMEMBERED) this.#lastMs.clear();
    for (const { id, version } of definitions) this.#lastMs.set(keyOf(project, id, version), nowMs);
  }

  hasWorker({ project, definitionId, definitionVersion }: Run, nowMs: number): boolean {
    return [
      keyOf(project, ""),
      keyOf(project, definitionId),
      keyOf(project, definitionId, definitionVersion),
    ]
      .some((key) => (this.#lastMs.get(key) ?? -Infinity) > nowMs - RECENT_MS);
  }
}

function keyOf(project: string, id: string, version?: number): string {
  return `${version} ${id} ${project}`;
}
