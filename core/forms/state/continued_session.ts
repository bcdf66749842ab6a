// `--continue-session`. The conversation is chosen at launch, since by the first prompt a child
// agent or a script may have left a newer one in the folder.

import { RaylineError } from "../../base/errors.ts";
import { backendNamed } from "../../worker/agents/registry.ts";
import { latestConversationIds } from "../../worker/conversations/turns.ts";
import type { Supervisor } from "../../worker/processes/process.ts";
import type { Location } from "./agent.ts";
import type { Launch } from "./launch.ts";
import { backendOf, stateOf } from "./scopes/scope.ts";

export async function continuedSession(
  { scope, state, settings }: Pick<Launch, "scope" | "state" | "settings">,
  { reserve }: Supervisor,
): Promise<Location["history"]> {
  const backends = Object.values(scope.states)
    .flatMap((one) => one.type === "prompt" ? backendOf(scope.manifest, one) : []);
  const unreadable = backends.map(({ name }) => backendNamed(name))
    .find(({ conversations }) => !conversations);
  if (unreadable && stateOf(scope, state)?.type !== "prompt") {
    throw new RaylineError({
      code: "bad_request",
      message: `Only ${unreadable.title} knows its latest conversation, and is asked at its prompt`,
      hint: "Begin the workflow with that prompt, or drop --continue-session",
    });
  }
  const ids = await latestConversationIds((backend) => ({
    cwd: settings.launchDir,
    env: {},
    options: backends.find(({ name }) => name === backend)?.options ?? {},
    reserve,
  }));
  return { kind: "branch_latest", ids };
}
