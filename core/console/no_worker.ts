// What a run's page, the doctor and a notification say of a version that has no worker.

import type { Queue } from "../store/leases.ts";

export function noWorkerCause({ definitionId, definitionVersion }: Queue, stepKey: string): string {
  return `No worker serves the step ${stepKey} of ${definitionId} version ${definitionVersion}`;
}

/** With no `version`, old code would become the highest version again, and take the new runs. */
export function noWorkerFix({ definitionVersion }: Queue): string {
  return `Start one with that version's code and version: ${definitionVersion}`;
}
