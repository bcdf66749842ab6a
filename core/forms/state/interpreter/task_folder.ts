import { render } from "../language/template.ts";
import type { DecisionContext } from "./change.ts";

export function taskFolderOf(
  { run, settings }: Pick<DecisionContext, "run" | "settings">,
  owner: string,
): string {
  const names = new Map([["workflow_id", run.id], ["agent_id", owner]]);
  return render(settings.taskFolderPattern, names);
}
