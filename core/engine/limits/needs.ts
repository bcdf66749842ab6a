// Which allowances a run or an attempt needs, and whether each has room.

import { BoundedCache } from "../../base/bounded_cache.ts";
import { follow, render } from "../../base/expressions/path.ts";
import { sha256 } from "../../base/ids.ts";
import { type Json, jsonIn, textOf } from "../../base/json.ts";
import { coversWorkflow, limitsSteps, type SharedLimit } from "../../base/shared_limits.ts";
import type { Run } from "../../store/runs.ts";
import type { LimitedAttempt, Need } from "../../store/shared_limits.ts";
import type { Store } from "../../store/store.ts";
import type { Tx } from "../engine.ts";
import { getRun, runValue } from "../runs.ts";

const MAX_VALUE_CHARS = 100;
/** An attempt's needs are always taken in this order, which is what rules out a deadlock. */
const STEP_KINDS = ["usd", "rate", "steps"] as const;

export type LimitReader = Pick<Tx, "store" | "config" | "nowMs">;

export interface Needs {
  needs: Need[];
  /** Holders with the same key take one turn between them. */
  fairKey?: string;
}

// A run's input never changes, and may be too large to parse for each of its steps.
const values = new BoundedCache<string>(10_000);

/** The run, then its parent, and so on. */
export function lineageOf(store: Store, run: Run): Run[] {
  return run.parentId === undefined
    ? [run]
    : [run, ...lineageOf(store, getRun(store, run.parentId))];
}

/**
 * A child shares its ancestors' places. It needs one of its own only in a limit that is tighter
 * than all of theirs, so two trees never wait for each other.
 */
export function needsOfRun({ store, config }: LimitReader, lineage: Run[]): Needs {
  const loosestFirst = limitsOnRuns(config.limits);
  const inherited = loosestFirst.findLastIndex((limit) => covers(limit, lineage.slice(1)));
  const limits = loosestFirst.slice(inherited + 1).filter((limit) => covers(limit, lineage));
  return {
    needs: limits.map((limit) => needOf(store, lineage, limit, "runs")),
    fairKey: fairKeyOf(store, lineage, limits, "runs"),
  };
}

/** A child's steps are under its ancestors' limits too. A name that the config has lost is no limit. */
export function needsOfAttempt(
  { store, config }: LimitReader,
  lineage: Run[],
  { limitName, kind, executor }: Pick<LimitedAttempt, "limitName" | "kind" | "executor">,
): Needs {
  // A function that held a place would keep it from its own steps.
  if (kind === "function") return { needs: [] };
  const limits = config.limits.filter((limit) =>
    limitsSteps(limit) && (limit.name === limitName || covers(limit, lineage))
  );
  // A state's script reports no cost, so a spent budget holds only one that names it.
  const isScript = kind === "task" && executor === "local";
  return {
    needs: STEP_KINDS.flatMap((kind) =>
      limits.filter((limit) =>
        limit[kind] && !(kind === "usd" && isScript && limit.name !== limitName)
      )
        .map((limit) => needOf(store, lineage, limit, kind))
    ),
    fairKey: fairKeyOf(store, lineage, limits, "steps"),
  };
}

/** All that `needsOfRun` and `needsOfAttempt` read of the limits. */
export function whatDecidesNeeds(limits: SharedLimit[]): unknown {
  return [
    limitsOnRuns(limits).map(({ name }) => name),
    limits.map((limit) => {
      const { name, workflows, per, fair_by: fairBy } = limit;
      return { name, workflows, per, fairBy, kinds: STEP_KINDS.filter((kind) => limit[kind]) };
    }),
  ];
}

export function limitOf({ config }: LimitReader, { limitName }: Need): SharedLimit {
  return config.limits.find(({ name }) => name === limitName)!;
}

/** Unset if there is room. `untilMs` is set if it is time that makes room, and not an ending. */
export function shortageOf(reader: LimitReader, need: Need): { untilMs?: number } | undefined {
  const { store: { limitPlaces }, nowMs } = reader;
  const limit = limitOf(reader, need);
  if (need.kind === "usd") {
    const spend = limitPlaces.spend.get({ ...need, nowMs });
    return spend && spend.spent >= toNanoUsd(limit.usd!.amount) ? spend : undefined;
  }
  const taken = limitPlaces.count.one(need).count;
  if (need.kind !== "rate") return taken >= limit[need.kind]! ? {} : undefined;
  const { starts, windowMs } = limit.rate!;
  const { count, oldestMs } = limitPlaces.startsAfter.one({ ...need, afterMs: nowMs - windowMs });
  if (taken + count < starts) return undefined;
  return { untilMs: oldestMs === undefined ? undefined : oldestMs + windowMs };
}

export function toNanoUsd(usd: number): number {
  return Math.round(Math.min(usd, 1e6) * 1e9);
}

export function allowanceOf(kind: Need["kind"], limitName: string, perValue: string): string {
  return `${kind} ${limitName} ${perValue}`;
}

/** The loosest first. */
function limitsOnRuns(limits: SharedLimit[]): SharedLimit[] {
  return limits.filter(({ runs }) => runs).sort((a, b) => b.runs! - a.runs!);
}

function covers(limit: SharedLimit, runs: Run[]): boolean {
  return runs.some(({ definitionId }) => coversWorkflow(limit, definitionId));
}

function needOf(store: Store, lineage: Run[], limit: SharedLimit, kind: Need["kind"]): Need {
  const perValue = limit.per === undefined ? "" : valueOf(store, lineage, limit.per);
  const allowance = allowanceOf(kind, limit.name, perValue);
  return { allowance, kind, limitName: limit.name, perValue };
}

function fairKeyOf(
  store: Store,
  lineage: Run[],
  limits: SharedLimit[],
  holders: "runs" | "steps",
): string | undefined {
  const turns = limits.flatMap(({ name, fair_by: template }) =>
    template === undefined ? [] : [name, valueOf(store, lineage, template)]
  );
  return turns.length > 0 ? JSON.stringify([holders, ...turns]) : undefined;
}

/** What a child's own input lacks is read from its parent's. All that lack a value share one. */
function valueOf(store: Store, lineage: Run[], template: string): string {
  const { id, spanId } = lineage[0]!;
  return values.get(`${id} ${spanId} ${template}`, () => {
    const scopes = lineage.map(({ id, project, definitionId: workflow }) => (
      { project, workflow, input: inputOf(store, id) }
    ));
    const value = render(
      template,
      (path) => scopes.map((scope) => follow(scope, path)).find((one) => one !== null) ?? "",
    );
    const text = textOf(value);
    const shown = text.slice(0, MAX_VALUE_CHARS).toWellFormed().replaceAll("\0", " ");
    return shown === text ? text : `${shown}…${sha256(text).slice(0, 8)}`;
  });
}

/** A state run's input is a text, which may hold JSON. */
function inputOf(store: Store, runId: string): Json {
  const input = runValue(store, runId, "input") ?? null;
  return typeof input === "string" && /^\s*[{[]/.test(input) ? jsonIn(input) ?? input : input;
}
