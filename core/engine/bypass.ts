// A retry that goes on without running a stopped step again, because it has had its effect.

import { RaylineError } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import type { Attempt } from "../store/attempts.ts";
import type { Tx } from "./engine.ts";

export const MAX_STEPS_LISTED = 10;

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

export type Stopped = Pick<Attempt, "id" | "stepKey" | "mayHaveActed">;

/** A person's output is kept as a worker's late one is, for the form to take. */
export function bypassWithOutput(
  tx: Tx,
  bypass: Bypass,
  stopped: Stopped[],
  failedStepKey: string | undefined,
): void {
  if (bypass.kind === "goto") {
    throw new RaylineError({
      code: "bad_request",
      message: "This run has no states to go to",
      hint: "To record its stopped step as done, retry with --output-json",
      details: { field: "goto" },
    });
  }
  const keysOf = (attempts: Stopped[]) => attempts.map(({ stepKey }) => stepKey);
  const meant = pickStoppedStep(bypass, keysOf(stopped), [
    keysOf(stopped.filter(({ mayHaveActed }) => mayHaveActed)),
    keysOf(stopped.filter(({ stepKey }) => stepKey === failedStepKey)),
  ]);
  const { id } = stopped.find(({ stepKey }) => stepKey === meant)!;
  tx.store.attempts.keepLateResult.run({ id, lateResult: { output: bypass.output } });
}
