import { explain, RaylineError } from "../../base/errors.ts";
import { OlderFormatError } from "../../store/sqlite/errors.ts";

/** From best to worst. */
const GRADES = ["skipped", "ok", "warn", "fault"] as const;

export type Grade = typeof GRADES[number];

export type Finding =
  | { status: "skipped" | "ok"; message: string; fix?: undefined; counts?: Record<string, number> }
  | { status: "warn" | "fault"; message: string; fix: string };

export interface Group {
  name: string;
  status: Grade;
  findings: Finding[];
}

export function worstOf(graded: { status: Grade }[]): Grade {
  return GRADES.findLast((grade) => graded.some(({ status }) => status === grade)) ?? "skipped";
}

/** A check that throws has found a fault or an older store, whose fix is the error's hint or else `fix`. */
export async function examine(
  name: string,
  fix: string,
  check: () => Iterable<Finding> | AsyncIterable<Finding>,
): Promise<Group> {
  const findings: Finding[] = [];
  try {
    for await (const finding of check()) findings.push(finding);
  } catch (error) {
    const hint = error instanceof RaylineError ? error.hint : undefined;
    const message = hint ? (error as Error).message : explain(error);
    const status = error instanceof OlderFormatError ? "warn" : "fault";
    findings.push({ status, message, fix: hint ?? fix });
  }
  return { name, status: worstOf(findings), findings };
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
