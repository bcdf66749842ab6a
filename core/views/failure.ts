import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";

export type FailedStep = {
  run_id: string;
  definition_id: string;
  form: Run["form"];
  step_key: string;
};

/** The step that the run failed of and, while that is a child run, the step that the child failed of. */
export function failedSteps(store: Store, run: Run): FailedStep[] {
  const { id: runId, definitionId, form, failedStepKey: stepKey } = run;
  if (stepKey === undefined) return [];
  const child = store.runs.childOfStep.get({ runId, stepKey });
  return [
    { run_id: runId, definition_id: definitionId, form, step_key: stepKey },
    ...child ? failedSteps(store, child) : [],
  ];
}
