// Pages and searches of a run's attempts.

import type * as Reply from "../../protocol/replies/mod.ts";
import { rfc3339 } from "../base/clock.ts";
import { RaylineError } from "../base/errors.ts";
import { statIfThere } from "../base/files.ts";
import { debugFileOf } from "../base/pool.ts";
import { matchesSearch } from "../base/search.ts";
import type { Core } from "../core.ts";
import type { RunDescription } from "../engine/form.ts";
import { getRun } from "../engine/runs.ts";
import { graphNodeOf, visitAttempts } from "../engine/tally.ts";
import { describeRun } from "../forms/describe.ts";
import type { Attempt } from "../store/attempts.ts";
import type { Store } from "../store/store.ts";
import { type RangeQuery, readRange } from "./pages.ts";
import { attemptToWire } from "./wire.ts";

/** Each of the first three names its attempts outright. The others narrow a search together. */
export interface AttemptFilter {
  ids?: number[];
  stepKey?: string;
  /** The attempts at the state where this agent is now. */
  agentId?: string;
  isErrorsOnly?: boolean;
  prefix?: string;
  search?: string;
}

export async function readAttemptPage(
  { store }: Core,
  runId: string,
  query: RangeQuery,
  filter: AttemptFilter,
): Promise<Reply.AttemptPage> {
  const { attemptById, attemptCount, firstAttempts, lastAttempts } = store.views;
  const description = describeRun(store, getRun(store, runId));
  const ids = await matchingIds(store, runId, description, filter);
  const { rows, hasMore } = await readRange(query, (range, from) => {
    if (!ids) return (from === "first" ? firstAttempts : lastAttempts).all({ runId, ...range });
    return (from === "first" ? ids : ids.toReversed())
      .filter((id) => id > range.after && id < range.before).slice(0, range.limit)
      .flatMap((id) => attemptById.get({ runId, id }) ?? []);
  });
  return {
    attempts: rows.map((attempt) => listedToWire(store, description, attempt)),
    has_more: hasMore,
    total: ids?.length ?? attemptCount.one({ runId }).count,
  };
}

export async function readAttempt(
  { runtime }: Core,
  runId: string,
  id: string,
): Promise<Reply.AttemptDetail> {
  const { engine: { store }, liveOutput } = runtime;
  const attempt = getAttempt(store, runId, id);
  const run = getRun(store, runId);
  const description = describeRun(store, run);
  const isRetryable = attempt.error && getRun(store, run.rootId).status !== "succeeded";
  const live = liveOutput.tailOf(attempt.id);
  return {
    ...listedToWire(store, description, attempt),
    root_run_id: run.rootId,
    ways_on: isRetryable ? description.waysOn(attempt.stepKey) : undefined,
    live_output: live?.text,
    live_output_end: live?.endChars,
    last_output: attempt.lastOutput,
    has_cause: description.hasCauses,
    has_diff: attempt.executor !== undefined && description.diffVersion() !== undefined,
    has_output_file: outputFileOf(store, attempt) !== undefined,
  };
}

/** The path of the file that has all that the attempt printed. */
export async function getOutputFile({ store }: Core, runId: string, id: string): Promise<string> {
  const path = outputFileOf(store, getAttempt(store, runId, id));
  if (path) return path;
  throw new RaylineError({ code: "not_found", message: "No output is kept of this attempt" });
}

function getAttempt(store: Store, runId: string, id: string): Attempt {
  const attempt = store.attempts.byId.get({ id: Number(id) || 0 });
  if (attempt?.runId === runId) return attempt;
  throw new RaylineError({ code: "not_found", message: `Run "${runId}" has no attempt ${id}` });
}

function outputFileOf(store: Store, attempt: Attempt): string | undefined {
  const debugDir = describeRun(store, getRun(store, attempt.runId)).files()?.debugDir;
  const path = attempt.executor === "local" && debugDir && debugFileOf(debugDir, attempt);
  return path && statIfThere(path) ? path : undefined;
}

function listedToWire(store: Store, description: RunDescription, attempt: Attempt) {
  const { id, kind, createdMs, leasedMs, firstSeq, lastSeq } = attempt;
  return {
    id,
    ...attemptToWire(store, attempt),
    step_name: description.step(attempt.stepKey).name,
    node_id: graphNodeOf(attempt),
    agent_id: attempt.agentId,
    called_workflow: attempt.calledWorkflow,
    opened_at: kind === "wait" ? rfc3339(createdMs) : undefined,
    leased_at: attempt.leaseOwner && rfc3339(leasedMs),
    first_seq: firstSeq,
    last_seq: lastSeq,
  };
}

/** In rising order. Unset if the filter leaves nothing out. */
async function matchingIds(
  store: Store,
  runId: string,
  description: RunDescription,
  { ids, stepKey, agentId, isErrorsOnly, prefix = "", search }: AttemptFilter,
): Promise<number[] | undefined> {
  const ofStep = (stepKey: string) =>
    store.views.attemptIdsOfStep.all({ runId, stepKey }).map(({ id }) => id);
  if (ids) return ids.toSorted((a, b) => a - b);
  if (stepKey !== undefined) return ofStep(stepKey);
  if (agentId !== undefined) {
    const agent = description.agent(agentId);
    return agent ? ofStep(agent.step_key) : [];
  }
  if (!isErrorsOnly && !prefix && !search) return undefined;
  const found: number[] = [];
  await visitAttempts(store, runId, ({ id, stepKey, calledWorkflow, isError }) => {
    if ((isErrorsOnly && !isError) || !stepKey.startsWith(prefix)) return;
    if (!search || matchesSearch(search, stepKey, description.step(stepKey).name, calledWorkflow)) {
      found.push(id);
    }
  });
  return found;
}
