export const MODEL_ALIASES: readonly string[] = [
  "sonnet",
  "opus",
  "haiku",
  "fable",
  "opusplan",
  "sonnet[1m]",
];

/** A guess from the name, since only the API knows its models. */
export function isClaudeModel(name: string): boolean {
  return MODEL_ALIASES.includes(name) || name.includes("claude");
}
