import { RaylineError } from "./errors.ts";
import { badField } from "./validation.ts";

export const DEFAULT_PROJECT = "default";

/** The project that a request means. `reachable` is unset for a key that reaches every project. */
export function chooseProject(reachable: string[] | undefined, named: string | undefined): string {
  if (named === undefined && reachable && reachable.length > 1) {
    throw badField(["project"], `is required, since this key reaches ${reachable.join(", ")}`);
  }
  const project = named ?? reachable?.[0] ?? DEFAULT_PROJECT;
  if (!reachable || reachable.includes(project)) return project;
  throw new RaylineError({ code: "forbidden", message: "This key does not reach that project" });
}
