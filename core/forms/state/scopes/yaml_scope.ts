import { checkFinally, readManifest } from "./manifest.ts";
import { problemAt, quote } from "./problems.ts";
import { PROMPT_KEYS, readPromptSettings } from "./prompt.ts";
import {
  holdsSeparator,
  type Manifest,
  PROMPT_EXTENSION,
  type Scope,
  type ScriptState,
  type State,
} from "./scope.ts";
import { OPTION_KEYS, readStateOptions, withStateOptions } from "./state_options.ts";
import { Fields, parseYaml, type YamlValue } from "./yaml.ts";

const SCRIPT_KEYS = ["sh", "ps1", "bat"];
export const STATE_KEYS: readonly string[] = [
  "prompt",
  ...SCRIPT_KEYS,
  ...PROMPT_KEYS,
  ...OPTION_KEYS,
];

export function readYamlScope(location: string, text: string): Scope {
  const document = parseYaml(text, { file: location, line: 1 });
  const listed = document.members?.get("states");
  if (!listed?.members?.size) {
    throw problemAt(
      listed ?? { file: location },
      listed ? `"states" is empty or not a mapping` : `there is no top-level "states" key`,
      `Under "states:", give each state a name and a prompt or an sh script`,
    );
  }
  const warnings: string[] = [];
  const manifest = readManifest(document, warnings);
  const states = [...listed.members].flatMap(([name, value]) =>
    readState(name, value, manifest, warnings)
  );
  const scope = withStateOptions({
    location,
    kind: "yaml",
    manifest,
    hasManifest: true,
    warnings,
    states: Object.fromEntries(states.map((state) => [state.name, state])),
  }, document);
  return checkFinally(scope, document);
}

/** A prompt, or one script for each platform. */
function readState(
  name: string,
  value: YamlValue,
  manifest: Manifest,
  warnings: string[],
): State[] {
  const owner = `state ${quote(name)}`;
  if (name.trim() === "" || holdsSeparator(name)) {
    throw problemAt(value, `${owner} has an invalid name`, "Give it a name without / or \\");
  }
  const fields = new Fields(value, owner);
  fields.warnOfUnknownKeys(STATE_KEYS, warnings);
  const options = readStateOptions(fields);
  const withBody = (key: string, body: string): Omit<ScriptState, "type" | "name"> => {
    const bodyLine = fields.get(key)?.literalLine;
    return {
      line: value.line,
      ...bodyLine !== undefined && { bodyLine },
      keyLine: fields.lines(),
      ...options,
      body,
    };
  };
  const prompt = fields.text("prompt");
  const scripts = SCRIPT_KEYS.flatMap((key): State[] => {
    const body = fields.text(key);
    return body ? [{ type: "script", name: `${name}.${key}`, ...withBody(key, body) }] : [];
  });

  if (prompt && scripts.length > 0) {
    throw problemAt(value, `${owner} has both a prompt and a script`, "Split it into two states");
  }
  if (prompt) {
    const settings = readPromptSettings(fields, manifest, warnings);
    return [{
      type: "prompt",
      name: name + PROMPT_EXTENSION,
      ...withBody("prompt", prompt),
      ...settings,
    }];
  }
  if (scripts.length === 0) {
    throw problemAt(value, `${owner} has neither a prompt nor a script`, "Add a prompt or sh key");
  }
  const misplaced = PROMPT_KEYS.find((key) => fields.get(key));
  if (misplaced) {
    const cause = `${owner} is a script, and ${misplaced} applies only to prompts`;
    throw problemAt(fields.get(misplaced)!, cause, "Remove the key");
  }
  return scripts;
}
