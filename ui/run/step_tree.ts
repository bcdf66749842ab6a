// Arranges a run's attempts, waits, sleeps and child runs as the rows of its timeline.

import type { Attempt, Overview, RunSummary, Wait } from "../api/types.ts";
import { type Standing, standingOf } from "../parts/status.tsx";
import type { Bar, Branch } from "../parts/waterfall.tsx";
import { count, plural } from "../text/format.ts";
import { headline } from "../text/plain.ts";

/** What a row is about. */
export type Subject =
  | { kind: "attempt"; attempt: Attempt }
  | { kind: "wait"; wait: Wait }
  | { kind: "sleep"; wakesAt: string; isOver: boolean }
  | { kind: "child"; run: RunSummary }
  | { kind: "group"; branch: Branch };

export interface StepTree {
  roots: Branch[];
  subjects: Map<string, Subject>;
}

const MAX_UNFOLDED_ROWS = 12;
const FAULTS: Standing[] = ["failed", "timed_out"];

export function stepTree(overview: Overview, attempts: Attempt[], isFiltered: boolean): StepTree {
  const builder = new TreeBuilder(overview);
  const rows = [...builder.stepsOf(attempts), ...isFiltered ? [] : builder.openRows(attempts)];
  rows.sort((a, b) => a.fromMs - b.fromMs);
  return { roots: builder.grouped(rows, isFiltered), subjects: builder.subjects };
}

/** A state run's agent, or a step run's node. */
export function ownerOf(key: string): string {
  return key.split(/[[/#]/, 1)[0]!;
}

/** The node of the graph that a row belongs to. */
export function nodeOf(form: "state" | "step", key: string): string {
  return ownerOf(form === "state" ? key.slice(key.indexOf("/") + 1) : key);
}

/** A step that a run's end cut off is stored as failed, though nothing in it went wrong. */
export function standingOfAttempt({ status, error }: Attempt): Standing {
  return error?.class === "cancelled" ? "cancelled" : status;
}

class TreeBuilder {
  readonly subjects = new Map<string, Subject>();
  readonly #overview: Overview;
  readonly #isStateRun: boolean;

  constructor(overview: Overview) {
    this.#overview = overview;
    this.#isStateRun = overview.run.form === "state";
  }

  stepsOf(attempts: Attempt[]): Branch[] {
    const byKey = Map.groupBy(attempts, (one) => one.step_key);
    return [...byKey].map(([key, tries]) => {
      const rows = tries.map((attempt) => this.#attemptRow(`${key}#${attempt.attempt}`, attempt));
      const attempt = tries.at(-1)!;
      this.subjects.set(key, { kind: "attempt", attempt });
      const step = { ...rows.at(-1)!, key, name: this.#nameOf(key) };
      const isRetrying = this.#overview.timers
        .some((timer) => timer.kind === "retry" && timer.step_key === key);
      if (isRetrying) step.standing = "retrying";
      if (rows.length === 1) return step;
      const bars = rows.flatMap((row) => row.bars);
      const note = plural(rows.length, "attempt");
      return { ...step, ...totalsOf(rows), bars, note, children: rows, startsFolded: true };
    });
  }

  /** What has no attempt to stand for it. */
  openRows(attempts: Attempt[]): Branch[] {
    const { run, waits, timers, children, past_sleeps: pastSleeps } = this.#overview;
    const sleeps = timers.filter(({ kind, step_key: key }) => kind === "sleep" && key);
    return [
      ...waits.map((wait) =>
        this.#row(
          wait.step_key,
          { kind: "wait", wait },
          wait.prompt ?? `waits for "${wait.event}"`,
          {
            kind: "wait",
            standing: wait.prompt === undefined ? "waiting" : "asking",
            fromMs: Date.parse(wait.created_at),
          },
        )
      ),
      ...sleeps.map((timer) =>
        this.#row(
          `${timer.step_key}#sleep`,
          { kind: "sleep", wakesAt: timer.due_at, isOver: false },
          "sleep",
          {
            kind: "wait",
            standing: "sleeping",
            fromMs: Date.parse(
              attempts.findLast((one) => one.step_key === timer.step_key)?.ended_at ??
                run.updated_at,
            ),
          },
        )
      ),
      ...pastSleeps.map(({ step_key: key, started_at: from, ended_at: to }) =>
        this.#row(`${key}#sleep`, { kind: "sleep", wakesAt: to, isOver: true }, "sleep", {
          kind: "wait",
          standing: "succeeded",
          fromMs: Date.parse(from),
          toMs: Date.parse(to),
        })
      ),
      ...children.map((child) => ({
        ...this.#row(
          `${child.parent_step_key}#${child.run_id}`,
          { kind: "child", run: child },
          `↳ ${child.definition_id}`,
          {
            kind: "work",
            standing: standingOf(child),
            fromMs: Date.parse(child.created_at),
            toMs: msOf(child.ended_at),
          },
        ),
        costUsd: child.cost_usd,
      })),
    ];
  }

  grouped(rows: Branch[], isFiltered: boolean): Branch[] {
    const byOwner = Map.groupBy(rows, (row) => ownerOf(row.key));
    if (this.#isStateRun && this.#overview.agents?.length === 1) return rows;
    return [...byOwner].flatMap(([owner, members]) => {
      if (!this.#isStateRun && members.every(({ key }) => key.split("#")[0] === owner)) {
        return members;
      }
      const failed = members.filter((row) => FAULTS.includes(row.standing));
      const live = members.find((row) => row.toMs === undefined || row.standing === "retrying");
      const standing = this.#restOf(owner) ??
        (live ?? (this.#isStateRun ? undefined : failed[0]) ?? members.at(-1)!).standing;
      const totals = totalsOf(members);
      const branch: Branch = {
        ...totals,
        key: owner,
        name: owner,
        note: plural(members.length, "step") +
          (failed[0] ? `, ${count(failed.length)} failed` : ""),
        standing,
        bars: [{ ...totals, kind: "group", standing }],
        children: members,
        startsFolded: !isFiltered &&
          (this.#isStateRun
            ? byOwner.size > MAX_UNFOLDED_ROWS && owner !== "main"
            : members.length > MAX_UNFOLDED_ROWS),
      };
      this.subjects.set(owner, { kind: "group", branch });
      return branch;
    });
  }

  /** An agent that is paused, or waits for its workers, has no open row to say so. */
  #restOf(agentId: string): Standing | undefined {
    const { run, agents } = this.#overview;
    const status = run.status === "running" && agents?.find(({ id }) => id === agentId)?.status;
    return status === "paused" ? status : status === "joining" ? "waiting" : undefined;
  }

  #attemptRow(key: string, attempt: Attempt): Branch {
    const standing = standingOfAttempt(attempt);
    const fromMs = Date.parse(attempt.opened_at ?? attempt.created_at);
    const toMs = msOf(attempt.ended_at);
    const workMs = msOf(attempt.leased_at ?? attempt.started_at);
    const bars: Bar[] = [{
      kind: attempt.kind === "wait" ? "wait" : "queued",
      standing,
      fromMs,
      toMs: workMs ?? toMs,
    }];
    if (workMs) bars.push({ kind: "work", standing, fromMs: workMs, toMs });
    this.subjects.set(key, { kind: "attempt", attempt });
    return {
      key,
      name: `Attempt ${attempt.attempt + 1}`,
      note: standing === "cancelled" ? "" : headline(attempt.error?.message ?? ""),
      standing,
      fromMs,
      toMs,
      costUsd: attempt.cost_usd,
      bars,
      children: [],
    };
  }

  #row(key: string, subject: Subject, note: string, bar: Bar): Branch {
    this.subjects.set(key, subject);
    const { standing, fromMs, toMs } = bar;
    return {
      key,
      name: this.#nameOf(key),
      note: headline(note),
      standing,
      fromMs,
      toMs,
      bars: [bar],
      children: [],
    };
  }

  /** Such as `REVIEW.md (3) ask`, for the key `main/REVIEW.md[2]/ask`. */
  #nameOf(key: string): string {
    const [stepKey = ""] = key.split("#");
    if (!this.#isStateRun) return stepKey.replace(/^\w+\//, "");
    const [, state = stepKey, visit, part = ""] = /\/(.*)\[(\d+)\]\/?(.*)$/.exec(stepKey) ?? [];
    return `${state}${Number(visit) ? ` (${Number(visit) + 1})` : ""} ${part}`.trimEnd();
  }
}

function totalsOf(rows: Branch[]): Pick<Branch, "fromMs" | "toMs" | "costUsd"> {
  const toMs = rows.reduce((latestMs, row) => Math.max(latestMs, row.toMs ?? Infinity), 0);
  return {
    fromMs: rows[0]!.fromMs,
    toMs: toMs === Infinity ? undefined : toMs,
    costUsd: rows.reduce((sum, row) => sum + (row.costUsd ?? 0), 0),
  };
}

function msOf(time: string | undefined): number | undefined {
  return time === undefined ? undefined : Date.parse(time);
}
