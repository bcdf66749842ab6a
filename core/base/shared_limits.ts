// The `[limit.NAME]` tables of the config: limits that many runs share.

import * as z from "zod";
import { parseDuration } from "./duration.ts";
import { RaylineError } from "./errors.ts";
import { parsePath, templatePaths } from "./expressions/path.ts";
import { matchesGlob } from "./glob.ts";
import { nextDueMs } from "./schedule.ts";
import { nearestName } from "./text.ts";
import { nearestWorkflowId } from "./workflow_ids.ts";

const PERIOD_STARTS = { day: "0 0 * * *", week: "0 0 * * 1", month: "0 0 1 * *" };
const TEMPLATE_ROOTS: unknown[] = ["input", "project", "workflow"];
/** What is in use is counted for each step, so an allowance's size bounds that work. */
const MAX_ALLOWANCE = 100_000;

export type Period = keyof typeof PERIOD_STARTS;

export interface SharedLimit {
  name: string;
  runs?: number;
  steps?: number;
  /** `text` is as it was written. */
  rate?: { starts: number; windowMs: number; text: string };
  usd?: { amount: number; period: Period };
  /** Unset is the machine's. */
  timezone?: string;
  workflows?: string[];
  fair_by?: string;
  per?: string;
}

const NAME_RULE = "must be a limit's name: up to 64 letters, digits, _ and -";
export const LimitName = z.string(NAME_RULE).regex(/^[\w-]{1,64}$/, NAME_RULE);

/** A text that `parse` reads. */
function parsedText<T>(rule: string, parse: (text: string) => T | undefined) {
  return z.string(rule).transform((text, context) => {
    const value = parse(text);
    if (value === undefined) context.addIssue({ code: "custom", message: rule, input: text });
    return value ?? z.NEVER;
  });
}

function parseRate(text: string): SharedLimit["rate"] {
  const [, count, length, word = ""] = /^(\d+) ?\/ ?(\d*) ?([a-z]+)$/.exec(text) ?? [];
  const unit = /^(sec(ond)?|min(ute)?|hour|day)s?$/.test(word) ? word[0] : word;
  const [starts, windowMs] = [Number(count), parseDuration(`${length || 1}${unit}`)];
  return starts >= 1 && starts <= MAX_ALLOWANCE && windowMs
    ? { starts, windowMs, text }
    : undefined;
}

function parseUsd(text: string): SharedLimit["usd"] {
  const [, amount, period] = /^\$?(\d{1,6}(?:\.\d{1,6})?) ?\/ ?(day|week|month)$/.exec(text) ?? [];
  return Number(amount) > 0 ? { amount: Number(amount), period: period as Period } : undefined;
}

function checkTemplate(text: string): string | undefined {
  const paths = templatePaths(text) ?? [];
  const isKnown = (path: string) => TEMPLATE_ROOTS.includes(parsePath(path)?.[0]);
  return paths.length > 0 && paths.every(isKnown) ? text : undefined;
}

function checkZone(timezone: string): string | undefined {
  try {
    return periodEndMs("day", timezone, 0) ? timezone : undefined;
  } catch {
    return undefined;
  }
}

const COUNT_RULE = `must be a whole number from 1 to ${MAX_ALLOWANCE}`;
const Count = z.int(COUNT_RULE).min(1, COUNT_RULE).max(MAX_ALLOWANCE, COUNT_RULE);
const GLOBS_RULE = 'must be a list of workflow ids, in which * matches anything, such as ["*"]';
const Template = parsedText(
  'must be a template of input, project or workflow, such as "${input.customer}"',
  checkTemplate,
);

const Table = z.strictObject({
  runs: Count,
  steps: Count,
  rate: parsedText(
    `must be 1 to ${MAX_ALLOWANCE} starts in a time, such as "10/s", "500/h" or "3/10m"`,
    parseRate,
  ),
  usd: parsedText(
    'must be dollars in a day, week or month, under a million, such as "20/day"',
    parseUsd,
  ),
  timezone: parsedText('must be a time zone, such as "Europe/Paris" or "UTC"', checkZone),
  workflows: z.array(z.string(GLOBS_RULE).min(1, GLOBS_RULE), GLOBS_RULE).min(1, GLOBS_RULE),
  fair_by: Template,
  per: Template,
}, "must be a table, such as [limit.model]").partial()
  .refine((limit) => limit.runs || limitsSteps(limit), "must have runs, steps, rate or usd")
  .refine(({ runs, workflows }) => !runs || workflows, {
    path: ["runs"],
    error: 'needs workflows beside it, such as workflows = ["*"], to say whose runs are counted',
  })
  .refine(({ timezone, usd }) => !timezone || usd, {
    path: ["timezone"],
    error: "needs usd beside it, since it only says when a day, week or month begins",
  });

export const SharedLimits = z.record(LimitName, Table, {
  error: ({ code }) => code === "invalid_key" ? NAME_RULE : "must be tables, such as [limit.model]",
}).transform((tables): SharedLimit[] =>
  Object.entries(tables).map(([name, table]) => ({ name, ...table }))
    .sort((a, b) => a.name < b.name ? -1 : 1)
);

export function limitsSteps({ steps, rate, usd }: Omit<SharedLimit, "name">): boolean {
  return (steps ?? rate ?? usd) !== undefined;
}

/** When the period that holds `nowMs` is over. A week begins on Monday. */
export function periodEndMs(period: Period, timezone: string | undefined, nowMs: number): number {
  return nextDueMs({ cron: PERIOD_STARTS[period], timezone }, nowMs)!;
}

/** Such as `day's budget of team for "acme"`. */
export function budgetName({ name, usd, per }: SharedLimit, perValue: string): string {
  return `${usd?.period}'s budget of ${name}${per ? ` for ${JSON.stringify(perValue)}` : ""}`;
}

export function coversWorkflow({ workflows = [] }: SharedLimit, id: string): boolean {
  return workflows.some((glob) => matchesGlob(id, glob));
}

/** The entries of the limits' `workflows` that match none of `ids`, and so limit nothing. */
export function unmatchedWorkflows(
  limits: SharedLimit[],
  ids: string[],
): { cause: string; fix: string }[] {
  return limits.flatMap(({ name, workflows = [] }) =>
    workflows.filter((glob) => glob !== "*" && !ids.some((id) => matchesGlob(id, glob)))
      .map((glob) => {
        const meant = nearestWorkflowId(glob, ids);
        return {
          cause: `[limit.${name}] lists "${glob}", which matches no workflow`,
          fix: meant
            ? `Did you mean "${meant}"?`
            : "Use an id that ray workflows lists, unless a worker has yet to register this one",
        };
      })
  );
}

/** Why a step cannot join the limit of that name, if it cannot. */
export function limitProblem(
  limits: SharedLimit[],
  name: string,
): { cause: string; fix: string } | undefined {
  const limit = limits.find((one) => one.name === name);
  if (limit && limitsSteps(limit)) return undefined;
  if (limit) {
    return {
      cause: `the limit "${name}" counts only runs, so a step cannot join it`,
      fix: `List the workflow in the workflows of [limit.${name}], or give that limit steps`,
    };
  }
  const meant = nearestName(name, limits.map((one) => one.name));
  return {
    cause: `there is no limit "${name}"`,
    fix: meant
      ? `Did you mean "${meant}"?`
      : `Add [limit.${name}] to .raymond/config.toml, which a daemon reads when it starts`,
  };
}

/** A step that names a limit. */
export type NamedLimit = { step: string; name: string };

export function checkNamedLimits(
  limits: SharedLimit[],
  workflowId: string,
  named: NamedLimit[],
): void {
  for (const { step, name } of named) {
    const problem = limitProblem(limits, name);
    if (!problem) continue;
    throw new RaylineError({
      code: "bad_request",
      message: `In ${step} of ${workflowId}, ${problem.cause}`,
      hint: problem.fix,
      details: { field: "limit" },
    });
  }
}
