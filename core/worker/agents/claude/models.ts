export const DEFAULT_MODEL = "sonnet";

const ALIASES = ["sonnet", "opus", "haiku", "fable", "opusplan", "sonnet[1m]"];

/** A guess from the name, since only the API knows its models. */
export function modelProblem(name: string): string | undefined {
  if (ALIASES.includes(name) || name.includes("claude")) return undefined;
  return `does not look like one of Claude's. Use a full name, or one of ${ALIASES.join(", ")}`;
}

const FAMILY = /opus|sonnet|haiku|fable/;
const LIMITS_OF_THE_ACCOUNT = ["five_hour", "seven_day", "overage"];

/** Usage limits go by family, whether a model is named by its alias or in full. */
export function claudeModelKey(model: string | undefined): string {
  // `opusplan` is Opus only in plan mode, which a turn does not start in.
  const name = model === "opusplan" ? "sonnet" : model || DEFAULT_MODEL;
  return FAMILY.exec(name)?.[0] ?? name;
}

/** The family that a limit applies to; undefined is all. An unknown limit applies to `model`. */
export function modelKeyOfLimit(
  limitType: string | undefined,
  model: string | undefined,
): string | undefined {
  if (limitType === undefined || LIMITS_OF_THE_ACCOUNT.includes(limitType)) return undefined;
  if (limitType === "seven_day_overage_included") return "fable";
  return FAMILY.exec(limitType)?.[0] ?? claudeModelKey(model);
}
