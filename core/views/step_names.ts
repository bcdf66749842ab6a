// What people are shown of a step's key. The web UI imports this file too, so it imports nothing.

type Form = "state" | "step";

/** With a locator, the id of the node that stands for another workflow. */
export const CALLED = "workflow/";

/** A state run's agent, or a step run's node. */
export function groupOf(stepKey: string): string {
  return stepKey.split(/[[/]/, 1)[0]!;
}

/** The id of the graph's node that stands for the step. */
export function nodeOf(form: Form, stepKey: string, calledWorkflow?: string): string {
  if (calledWorkflow !== undefined) return CALLED + calledWorkflow;
  return form === "state" ? partsOf(stepKey).state : groupOf(stepKey);
}

/** Such as `REVIEW.md (3) ask`, for the key `main/REVIEW.md[2]/ask`. */
export function stepName(form: Form, stepKey: string): string {
  if (form === "step") return stepKey.replace(/^\w+\//, "");
  const { state, visit, part } = partsOf(stepKey);
  return `${state}${visit ? ` (${visit + 1})` : ""} ${part}`.trimEnd();
}

/** Whether each word that a person typed is in one of the texts, in any case. */
export function matchesSearch(search: string, ...texts: (string | undefined)[]): boolean {
  const whole = texts.join(" ").toLowerCase();
  return search.toLowerCase().split(/\s+/).every((word) => whole.includes(word));
}

function partsOf(stepKey: string): { state: string; visit: number; part: string } {
  const [, state = stepKey, visit = 0, part = ""] = /\/(.*)\[(\d+)\]\/?(.*)$/.exec(stepKey) ?? [];
  return { state, visit: Number(visit), part };
}
