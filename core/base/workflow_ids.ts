import { basename } from "node:path";
import { nearestName } from "./text.ts";

/** People give a workflow's path, as `ray lint` takes it, or leave out its `.yaml`. */
export function nearestWorkflowId(typed: string, ids: string[]): string | undefined {
  const stem = (path: string) => basename(path).replace(/\.(ya?ml|zip)$/, "");
  return ids.find((id) => stem(id) === stem(typed)) ?? nearestName(typed, ids);
}
