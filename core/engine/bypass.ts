// A retry that goes on without running a stopped step again, because it has had its effect.

import { RaylineError } from "../base/errors.ts";
import type { Json } from "../base/json.ts";

const MAX_STEPS_LISTED = 10;

/** `stepKey` says which step is meant, where several have stopped. */
export type Bypass =
  & { stepKey?: string }
  & (
    | { kind: "goto"; state: string; input?: string }
    /** The step is recorded as done, with this output. */
    | { kind: "output"; output: Json }
  );

/**
 * The key of the step that is meant. If none is named, that is the only one in the first of
 * `likely` that has any, or else in `stopped`.
 */
export function pickStoppedStep(
  { stepKey }: Bypass,
  stopped: string[],
  likely: string[][],
): string {
  const meant = stepKey === undefined
    ? likely.find((keys) => keys.length > 0) ?? stopped
    : stopped.filter((key) => key === stepKey);
  if (meant.length === 1) return meant[0]!;
  const choices = (meant.length > 0 ? meant : stopped).slice(0, MAX_STEPS_LISTED);
  throw new RaylineError({
    code: "conflict",
    message: meant.length > 1
      ? "Several steps have stopped"
      : `The run has no stopped step ${stepKey === undefined ? "to go past" : `"${stepKey}"`}`,
    hint: choices.length > 0
      ? `Name the step that is meant with --step: ${choices.join(", ")}`
      : "Retry it as it is",
    details: { reason: "which_step", step_keys: choices },
  });
}
