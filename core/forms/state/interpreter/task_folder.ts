import { render } from "../language/template.ts";
import type { Situation } from "./change.ts";

export function taskFolderOf(
  { run, settings }: Pick<Situation, "run" | "settings">,
  owner: string,
): string {
  const names = new Map([["workflow_id", run.id], ["agent_id", owner]]);
  return render(settings.taskFolderPattern, names);
}
