// Arranges a run's attempts, waits, sleeps and child runs as the rows of its timeline.

import { matchesSearch } from "../../core/base/search.ts";
import type {
  Group,
  ListedAttempt,
  OpenWait,
  Overview,
  StepLabel,
  Summary,
} from "../../protocol/replies/console.ts";
import { type DisplayStatus, statusOfRun } from "../parts/status.tsx";
import type { Bar, TreeNode } from "../parts/waterfall.tsx";
import { withPageAdvice } from "../text/advice.ts";
import { count, plural } from "../text/format.ts";
import { headline } from "../text/plain.ts";
import type { AttemptFilter } from "./attempt_window.ts";

/** What a row is about. */
export type Subject =
  | { kind: "attempt"; attempt: ListedAttempt }
  | { kind: "wait"; wait: OpenWait }
  | { kind: "sleep"; wakesAt: string; isOver: boolean }
  | { kind: "child"; run: Summary }
  | { kind: "group"; branch: TreeNode };

export interface StepTree {
  roots: TreeNode[];
  subjects: Map<string, Subject>;
  /** By step key. */
  labels: Map<string, StepLabel>;
}

const MAX_UNFOLDED_ROWS = 12;
const FAILED_STATUSES: DisplayStatus[] = ["failed", "timed_out"];

export function stepTree(
  overview: Overview,
  attempts: ListedAttempt[],
  groups: Group[],
  { q = "", failed }: AttemptFilter,
): StepTree {
  const labels = new Map([...overview.steps, ...attempts].map((step) => [step.step_key, step]));
  const builder = new TreeBuilder(overview, labels);
  // The daemon has filtered the attempts in the same way.
  const openRows = builder.openRows(attempts).filter(({ key, name, note, status }) =>
    matchesSearch(q, stepKeyOf(key), name, note) && (!failed || FAILED_STATUSES.includes(status))
  );
  const rows = [...builder.stepsOf(attempts), ...openRows].sort((a, b) => a.fromMs - b.fromMs);
  return {
    roots: builder.grouped(rows, groups, Boolean(q || failed)),
    subjects: builder.subjects,
    labels,
  };
}

/** A row's key is its step's, and after a `#` which of that step's rows it is. */
export function stepKeyOf(rowKey: string): string {
  return rowKey.split("#")[0]!;
}

/** A step interrupted by its run's end is stored as failed, though nothing in it went wrong. */
export function statusOfAttempt({ status, error }: ListedAttempt): DisplayStatus {
  return error?.class === "cancelled" ? "cancelled" : status;
}

class TreeBuilder {
  readonly subjects = new Map<string, Subject>();
  readonly #overview: Overview;
  readonly #labels: StepTree["labels"];

  constructor(overview: Overview, labels: StepTree["labels"]) {
    this.#labels = labels;
    this.#overview = overview;
  }

  stepsOf(attempts: ListedAttempt[]): TreeNode[] {
    const byKey = Map.groupBy(attempts, (one) => one.step_key);
    return [...byKey].map(([key, tries]) => {
      const rows = tries.map((attempt) => this.#attemptRow(`${key}#${attempt.attempt}`, attempt));
      const attempt = tries.at(-1)!;
      this.subjects.set(key, { kind: "attempt", attempt });
      const step = { ...rows.at(-1)!, key, name: attempt.step_name };
      if (attempt.called_workflow) step.name += ` in ${attempt.called_workflow}`;
      const isRetrying = this.#overview.timers
        .some((timer) => timer.kind === "retry" && timer.step_key === key);
      if (isRetrying) step.status = "retrying";
      if (rows.length === 1) return step;
      const bars = rows.flatMap((row) => row.bars);
      const note = plural(rows.length, "attempt");
      return { ...step, ...totalsOf(rows), bars, note, children: rows, startsFolded: true };
    });
  }

  /** Rows for waits, sleeps and child runs, which have no attempt. */
  openRows(attempts: ListedAttempt[]): TreeNode[] {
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
            status: wait.prompt === undefined ? "waiting" : "asking",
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
            status: "sleeping",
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
          status: "succeeded",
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
            status: statusOfRun(child),
            fromMs: Date.parse(child.created_at),
            toMs: msOf(child.ended_at),
          },
        ),
        costUsd: child.cost_usd,
      })),
    ];
  }

  grouped(rows: TreeNode[], groups: Group[], isFiltered: boolean): TreeNode[] {
    const { agents } = this.#overview;
    if (agents?.length === 1) return rows;
    const byGroup = Map.groupBy(
      rows,
      ({ key }) => this.#labelOf(key).agent_id ?? this.#labelOf(key).node_id,
    );
    const counted = new Map(groups.map((group) => [group.id, countedRow(group)]));
    const stepCounts = new Map(groups.map(({ id, steps }) => [id, steps]));
    for (const [id, branch] of counted) this.subjects.set(id, { kind: "group", branch });
    return [...byGroup].flatMap(([id, members]) => {
      if (members.every(({ key }) => stepKeyOf(key) === id)) return members;
      const head = counted.get(id) ?? uncountedRow(id, members);
      const { fromMs, toMs, status } = head;
      // An agent may wait for weeks, but a fan-out is at work for as long as it lasts.
      const hidesWork = !agents && members.length < (stepCounts.get(id) ?? 0);
      const branch: TreeNode = {
        ...head,
        bars: [{ kind: "group", status, fromMs, toMs, hidesWork }],
        children: members,
        startsFolded: !isFiltered &&
          (agents
            ? byGroup.size > MAX_UNFOLDED_ROWS && id !== "main"
            : members.length > MAX_UNFOLDED_ROWS),
      };
      this.subjects.set(id, { kind: "group", branch });
      return branch;
    });
  }

  #attemptRow(key: string, attempt: ListedAttempt): TreeNode {
    const status = statusOfAttempt(attempt);
    const fromMs = Date.parse(attempt.opened_at ?? attempt.created_at);
    const toMs = msOf(attempt.ended_at);
    const workMs = msOf(attempt.leased_at ?? attempt.started_at);
    const bars: Bar[] = [{
      kind: attempt.kind === "wait" ? "wait" : "queued",
      status,
      fromMs,
      toMs: workMs ?? toMs,
    }];
    if (workMs) bars.push({ kind: "work", status, fromMs: workMs, toMs });
    this.subjects.set(key, { kind: "attempt", attempt });
    return {
      key,
      name: `Attempt ${attempt.attempt + 1}`,
      note: status === "cancelled" ? "" : headline(withPageAdvice(attempt.error?.message ?? "")),
      status,
      fromMs,
      toMs,
      costUsd: attempt.cost_usd,
      bars,
      children: [],
    };
  }

  #row(key: string, subject: Subject, note: string, bar: Bar): TreeNode {
    this.subjects.set(key, subject);
    const { status, fromMs, toMs } = bar;
    return {
      key,
      name: this.#labelOf(key).step_name,
      note: headline(note),
      status,
      fromMs,
      toMs,
      bars: [bar],
      children: [],
    };
  }

  #labelOf(rowKey: string): StepLabel {
    return this.#labels.get(stepKeyOf(rowKey))!;
  }
}

function countedRow(group: Group): TreeNode {
  const { id, steps, unfinished, failed, cancelled } = group;
  const shares = Object.entries({ failed, cancelled, unfinished: steps > 1 ? unfinished : 0 })
    .flatMap(([word, some]) => some > 0 ? `${count(some)} ${word}` : []);
  return {
    key: id,
    name: id,
    note: [plural(steps, "step"), ...shares].join(", "),
    status: group.status,
    fromMs: Date.parse(group.started_at),
    toMs: msOf(group.ended_at),
    costUsd: group.cost_usd,
    bars: [],
    children: [],
  };
}

/** For a group that the daemon has not listed. Rows may be missing, so it has no totals. */
function uncountedRow(id: string, members: TreeNode[]): TreeNode {
  const { fromMs, toMs } = totalsOf(members);
  const { status } = members.find((row) => row.toMs === undefined) ?? members.at(-1)!;
  return { key: id, name: id, status, fromMs, toMs, bars: [], children: [] };
}

function totalsOf(rows: TreeNode[]): Pick<TreeNode, "fromMs" | "toMs" | "costUsd"> {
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
