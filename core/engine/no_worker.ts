// What a run's page, the doctor and a notification say of a version or a queue that has no worker.

import type { ProjectQueue, Queue } from "../store/queue.ts";
import type { Store } from "../store/store.ts";

export function noWorkerCause({ definitionId, definitionVersion }: Queue, stepKey: string): string {
  return `No worker serves the step ${stepKey} of ${definitionId} version ${definitionVersion}`;
}

export function noWorkerFix(store: Store, queue: ProjectQueue): string {
  const { project, definitionId: id, definitionVersion } = queue;
  const highest = store.definitions.highest.one({ project, id }).version;
  if (definitionVersion === highest) return "Start one that registers it";
  // With no `version`, old code would become the highest version again, and take the new runs.
  return `Start one with that version's code and version: ${definitionVersion}, or move its runs to version ${highest}`;
}

export function noWorkerOfQueue(queue: string): string {
  return `No worker serves the queue "${queue}". Start one with: ${workerCommand(queue)}`;
}

export function workerCommand(queue: string): string {
  return `ray worker --url URL --queue ${queue}`;
}
