// Checkpoints, and the forks that start from them.
//
// A checkpoint is a row that holds only what one step changed, so its cost does not grow with the
// run. Only a fork reads them: it replays the rows up to its step, and starts a new run from there.

import { z } from "zod";
import { RaylineError } from "../base/errors.ts";
import { pacer } from "../base/event_loop.ts";
import type { Json, JsonObject } from "../base/json.ts";
import { MiB } from "../base/limits.ts";
import { didYouMean } from "../base/text.ts";
import type { Attempt } from "../store/attempts.ts";
import type { Checkpoint, OnceStep } from "../store/checkpoints.ts";
import type { Revisions } from "../store/results.ts";
import type { Run, RunLimits } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { Tx } from "./engine.ts";
import type { RunStart, WorkflowRef } from "./form.ts";
import { nextSeq } from "./journal.ts";
import { getRun } from "./runs.ts";

const ROWS_READ_AT_ONCE = 256;
const RESULTS_PER_COPY = 2000;

export interface ForkRequest {
  /** A step key, or a name for its last visit. */
  at: string;
  /** Given to that step in place of its own. */
  input?: Json;
  /** Whether the step begins a new conversation. */
  isFresh?: boolean;
}

/** What may be too large for one command, and so is copied before the fork starts. */
export interface ForkFiles {
  forkId: string;
  folders: { from: string; to: string }[];
  /** The fork shares the blobs that the original had when its journal was this long. */
  seq: number;
}

/** Writes a part of a fork's rows that is small enough for one command. */
export type ForkCopy = (tx: Tx, forkId: string) => void;

/** What a form makes of a request to fork. Nothing has been changed yet. */
export interface PreparedFork {
  /** The step that the fork starts at. */
  stepKey: string;
  /** What will not be as it was at that step, each with what can be done about it. */
  notes: string[];
  /** The workflows that the fork may start as children. */
  children: WorkflowRef[];
  /** Unset if the fork has no files. */
  files?: ForkFiles;
  /** All of them run, in order, before `start`. Until then their rows belong to no run. */
  copies: ForkCopy[];
  /** Whether the fork may run this step of the original again. */
  repeats(step: OnceStep): boolean;
  /** The `who` of each ask that the workflow has gained before that step. */
  skippedAsks?: string[][];
  start(tx: Tx, start: Pick<RunStart, "id" | "lineage" | "onCreated"> & { limits: RunLimits }): Run;
}

export function saveCheckpoint(store: Store, checkpoint: Omit<Checkpoint, "id" | "seq">): void {
  store.checkpoints.add.run({ ...checkpoint, seq: nextSeq(store, checkpoint.runId) });
}

/** Oldest first. Other work goes on meanwhile, which is safe since no row is ever changed. */
export async function* checkpointsOf(store: Store, runId: string): AsyncGenerator<Checkpoint> {
  const pace = pacer();
  for (let afterId = 0;; await pace()) {
    const page = store.checkpoints.page.all({ runId, afterId, limit: ROWS_READ_AT_ONCE });
    yield* page;
    if (page.length < ROWS_READ_AT_ONCE) return;
    afterId = page.at(-1)!.id;
  }
}

const StateChange = z.object({
  state: z.custom<JsonObject>(),
  /** Set by an upgrade: this is all the state after its step, and how it came about is unknown. */
  isSummary: z.literal(1).optional(),
});

/**
 * Adds up what the chosen steps set in a run's `state`, and gives the function that hands it to a
 * fork. `onSummary` is called if a step that is left out cannot be told apart from earlier ones.
 */
export async function stateBefore(
  store: Store,
  fromRunId: string,
  isChosen: (stepKey: string) => boolean,
  onSummary?: () => void,
): Promise<(forkId: string) => void> {
  const state: JsonObject = {};
  for await (const { stepKey, body } of checkpointsOf(store, fromRunId)) {
    const change = StateChange.parse(body);
    if (!stepKey || isChosen(stepKey)) Object.assign(state, change.state);
    else if (change.isSummary) onSummary?.();
  }
  return (runId) => {
    if (Object.keys(state).length === 0) return;
    store.runValues.set.run({ runId, name: "state", value: state });
    saveCheckpoint(store, { runId, body: { state } });
  };
}

/** Kept results are nearly always consecutive, so that one statement can copy a slice of them. */
export async function copiesOfResults(
  store: Store,
  runId: string,
  isKept: (key: string) => boolean,
): Promise<ForkCopy[]> {
  const slices: { ranges: Revisions[]; rows: number; bytes: number }[] = [];
  let totalBytes = 0;
  let open: Revisions | undefined;
  const pace = pacer();
  for (let after = 0;; await pace()) {
    const page = store.results.sizesAfter
      .all({ runId, revision: after, limit: ROWS_READ_AT_ONCE });
    for (const { key, revision, bytes } of page) {
      after = revision;
      if (!isKept(key)) {
        open = undefined;
        continue;
      }
      let slice = slices.at(-1);
      if (!slice || slice.rows === RESULTS_PER_COPY || slice.bytes >= MiB) {
        slices.push(slice = { ranges: [], rows: 0, bytes: 0 });
        open = undefined;
      }
      if (open) open.last = revision;
      else slice.ranges.push(open = { first: revision, last: revision });
      slice.rows++;
      slice.bytes += bytes;
      totalBytes += bytes;
    }
    if (page.length < ROWS_READ_AT_ONCE) break;
  }
  return slices.map(({ ranges, rows }) => (_tx, forkId) => {
    const copy = (range: Revisions) =>
      store.results.copy.count({ fromRunId: runId, runId: forkId, totalBytes, ...range });
    if (ranges.reduce((copied, range) => copied + copy(range), 0) === rows) return;
    throw new RaylineError({
      code: "conflict",
      message: `Run "${runId}" was retried while its results were being copied`,
      hint: "Fork it again",
    });
  });
}

/** The input that a fork was given for its first step, if this is that step. */
export function forkInput(store: Store, run: Run, stepKey: string): Json | undefined {
  if (run.forkedAt !== stepKey) return undefined;
  return store.runValues.byName.get({ runId: run.id, name: "fork_input" })?.value;
}

/** What a fork was told when it was made, and a warning while it and its original are both live. */
export function forkNotes(store: Store, runId: string): string[] {
  const notes = z.array(z.string()).default([])
    .parse(store.runValues.byName.get({ runId, name: "fork_notes" })?.value);
  const { status, forkedFromId: id } = getRun(store, runId);
  const areBothLive = status === "running" && id &&
    store.runs.byId.get({ id })?.status === "running";
  const warning = "The original has not ended. If only the fork should go on, cancel it.";
  return areBothLive ? [...notes, warning] : notes;
}

/** The steps that a misspelt one is compared with. */
export function recentSteps(store: Store, runId: string): Pick<Attempt, "stepKey" | "nodeId">[] {
  const range = { after: 0, before: Number.MAX_SAFE_INTEGER, limit: ROWS_READ_AT_ONCE };
  return store.views.lastAttempts.all({ runId, ...range });
}

export function noSuchStep(run: Run, at: string, known: string[] = []): RaylineError {
  const advice = run.forkedFromId === undefined
    ? "Give a step's name, or its key as the run's page and its journal show it"
    : `It began at ${run.forkedAt}. For an earlier step, fork run ${run.forkedFromId}`;
  return new RaylineError({
    code: "bad_request",
    message: `Run "${run.id}" has not been at a step "${at}"`,
    hint: [didYouMean(at, known), advice].filter(Boolean).join(" "),
    details: { field: "at" },
  });
}

export function noCheckpoint(stepKey: string): RaylineError {
  return new RaylineError({
    code: "conflict",
    message: `Step "${stepKey}" has no checkpoint, since it is from before ray kept them`,
    hint: "Fork at a step that began after the upgrade, retry the run, or start a new one",
    details: { reason: "no_checkpoint", step_key: stepKey },
  });
}

export function takesNoInput(stepKey: string): RaylineError {
  return new RaylineError({
    code: "bad_request",
    message: `Step "${stepKey}" has no single input to replace`,
    hint: "Leave the input out, or fork at a step that runs a task or a prompt",
    details: { field: "input" },
  });
}
