import { type Agent, conversationOf } from "../agent.ts";
import type { Settings } from "../settings.ts";
import type { Step } from "./step.ts";

/** The names that a fork attribute never overrides, not even while they are unset. */
const OWN_NAME =
  /^(input|workflow_id|agent_id|task_folder|context_tokens|ask_id|RAYMOND_\w+|RAY_INPUT_FILE|RAY_OUTPUT)$/;

/** What `{{name}}` stands for. */
export function templateVariables({ attempt, agent }: Step): Map<string, string> {
  const variables = new Map([
    ...Object.entries(givenAttributes(agent)),
    ["workflow_id", attempt.runId],
    ["agent_id", agent.id],
    ["task_folder", agent.place.taskFolder],
    ["context_tokens", String(conversationOf(agent)?.contextTokens ?? 0)],
  ]);
  const { input, askId } = agent.given;
  if (input !== undefined) variables.set("input", input);
  if (askId !== undefined) variables.set("ask_id", askId);
  return variables;
}

/** What every step finds in its environment about itself. */
export function stepVariables({ attempt, agent }: Step): Record<string, string> {
  const conversation = conversationOf(agent);
  return {
    RAYMOND_WORKFLOW_ID: attempt.runId,
    RAYMOND_AGENT_ID: agent.id,
    RAYMOND_TASK_FOLDER: agent.place.taskFolder,
    RAYMOND_CONTEXT_TOKENS: String(conversation?.contextTokens ?? 0),
    RAYMOND_SESSION_ID: conversation?.id ?? "",
    ...agent.given.askId !== undefined && { RAYMOND_ASK_ID: agent.given.askId },
  };
}

export function givenAttributes({ given }: Agent): Record<string, string> {
  return Object.fromEntries(
    Object.entries(given.attributes ?? {}).filter(([name]) => !OWN_NAME.test(name)),
  );
}

/** What the launch added to the environment, with a manifest's `${NAME}` read from `inherited`. */
export function launchVariables(
  settings: Settings,
  inherited: Record<string, string>,
): Record<string, string> {
  const expand = (value: string) =>
    value.replace(
      /\$\{(\w+)\}/g,
      (_, name: string) => Object.hasOwn(inherited, name) ? inherited[name]! : "",
    );
  const fromManifest = Object.entries(settings.manifestEnvironment ?? {})
    .map(([name, value]) => [name, expand(value)]);
  return { ...Object.fromEntries(fromManifest), ...settings.environment };
}

/** Our environment as steps inherit it: without our keys, or what an outer run told us. */
export function inheritedEnvironment(env: Record<string, string>): Record<string, string> {
  const withheld =
    /^(CLAUDECODE|RAY_(\w+_)?KEY|RAY_(NOTIFY_\w+|INPUT_FILE|OUTPUT)|RAYMOND_(INPUT|ASK_ID))$/;
  return Object.fromEntries(Object.entries(env).filter(([name]) => !withheld.test(name)));
}
