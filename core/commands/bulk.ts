// Cancelling, retrying or deleting the runs that a filter chooses, one page for each call.
//
// Each run is acted on as it would be alone, and never by force. One that refuses stops no other.

import type * as Reply from "../../protocol/replies/mod.ts";
import type { BulkAction } from "../../protocol/requests/bulk.ts";
import type { Actor } from "../base/actor.ts";
import { rfc3339 } from "../base/clock.ts";
import { parseDuration, parseInstant } from "../base/duration.ts";
import { explain, RaylineError } from "../base/errors.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import { textOf } from "../base/json.ts";
import { badField } from "../base/validation.ts";
import type { Core } from "../core.ts";
import { stillCleaningUp } from "../engine/endings.ts";
import { checkDeletable, stillActive } from "../maintenance/maintenance.ts";
import { leftOnDisk } from "../maintenance/removal.ts";
import type { Run, RunStatus } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { pageOf } from "../views/pages.ts";
import { listRuns } from "../views/runs.ts";
import { retryRun } from "./retry.ts";
import { cancel } from "./runs.ts";

const RUNS_PER_PAGE = 100;
/** As many share a commit, and other requests are served between two such slices. */
const RUNS_PER_SLICE = 10;

const STATUSES: Record<BulkAction, { byDefault: RunStatus[]; ifNamed: RunStatus[] }> = {
  cancel: { byDefault: ["running"], ifNamed: [] },
  // A person meant a cancelled run to stop, and most live runs have nothing to retry.
  retry: { byDefault: ["failed", "timed_out"], ifNamed: ["cancelled", "running"] },
  delete: { byDefault: ["succeeded", "failed", "timed_out", "cancelled"], ifNamed: [] },
};

export interface BulkRequest {
  action: BulkAction;
  by: Actor;
  project: string;
  definitionId?: string;
  status?: RunStatus;
  /** A time, or a time ago. Unset is now. */
  before?: string;
  isDryRun: boolean;
  /** From the last page: a time and an id, or for live runs an ordinal. */
  after?: { position: number; id: string };
}

export async function actOnRuns(core: Core, request: BulkRequest): Promise<Reply.BulkPage> {
  const { action, definitionId, isDryRun } = request;
  if (action === "retry") core.shutdown.refuseIfClosing();
  const beforeMs = beforeMsOf(request, core.clock.nowMs());
  const { rows, page } = findPage(core.store, request, beforeMs);
  // A child goes with its root. It is worth a refusal only where its own workflow was named.
  const runs = rows.filter((run) => run.parentId === undefined || definitionId !== undefined);
  const errors = new Map<string, unknown>();

  const acts: Promise<unknown>[] = [];
  for (const [index, run] of runs.entries()) {
    if (index > 0 && index % RUNS_PER_SLICE === 0) await yieldToEventLoop();
    acts.push(actOn(core, request, run).catch((error) => errors.set(run.id, error)));
  }
  await Promise.all(acts);

  let note: string | undefined;
  if (action === "delete" && !isDryRun) {
    const ids = runs.map(({ id }) => id).filter((id) => !errors.has(id));
    const report = await core.maintenance.deleteRuns(request.project, ids);
    for (const id of report.liveRootIds) errors.set(id, stillActive(id));
    note = leftOnDisk(report);
  }
  return {
    dry_run: isDryRun,
    before: rfc3339(beforeMs),
    done: runs.filter(({ id }) => !errors.has(id)).map(chosenToWire),
    refused: runs.filter(({ id }) => errors.has(id))
      .map((run) => ({ ...chosenToWire(run), ...refusalToWire(core, errors.get(run.id)) })),
    note,
    page,
  };
}

/** A deletion is only checked here, since a page of runs is deleted together. */
async function actOn(
  core: Core,
  { action, by, isDryRun }: BulkRequest,
  run: Run,
): Promise<unknown> {
  if (action === "delete") return checkDeletable(core.store, run);
  if (action === "retry") return await retryRun(core, run.id, { by, isDryRun });
  if (run.parentId !== undefined) {
    throw new RaylineError({
      code: "conflict",
      message: `Run "${run.id}" is a step of "${run.rootId}", which would fail`,
      hint: "Cancel that run, or name this one by its id",
    });
  }
  if (run.ending) throw stillCleaningUp(run.id);
  if (!isDryRun) await cancel(core, run.id, { by, ifEnded: "refuse" });
}

function beforeMsOf({ before }: BulkRequest, nowMs: number): number {
  if (before === undefined) return nowMs;
  const agoMs = parseDuration(before);
  const atMs = agoMs === undefined ? parseInstant(before) : nowMs - agoMs;
  if (atMs !== undefined) return Math.min(atMs, nowMs);
  throw badField(["before"], "must be a time ago or a time, such as 30d or 2027-01-31T09:00:00Z");
}

function statusesOf({ action, status, definitionId }: BulkRequest): RunStatus[] {
  const { byDefault, ifNamed } = STATUSES[action];
  if (status === undefined) {
    if (definitionId !== undefined) return byDefault;
    throw badField(["status"], `is required to ${action} runs, unless a workflow is named`);
  }
  const allowed = [...byDefault, ...ifNamed];
  if (allowed.includes(status)) return [status];
  throw badField(["status"], `cannot be ${status} to ${action} runs. Use ${allowed.join(", ")}`);
}

/**
 * Newest first, so that a cancel frees no place for a queued run that is about to be cancelled too.
 * Ended runs are in the order of their ends, so one that is retried and fails again is not met twice.
 * Live runs move in that order with every step, so they go by their starts.
 */
function findPage(store: Store, request: BulkRequest, beforeMs: number) {
  const { project, definitionId, after } = request;
  const statuses = statusesOf(request);
  const filter = { project, definitionId, limit: RUNS_PER_PAGE + 1 };
  if (!statuses.includes("running")) {
    const { position, id } = after && after.position <= beforeMs
      ? after
      : { position: beforeMs + 1, id: "" };
    const ended = listRuns(store, { ...filter, after: { updatedMs: position, id } }, statuses);
    return pageOf(ended, RUNS_PER_PAGE, ({ updatedMs, id }) => `${updatedMs}.${id}`);
  }
  const { newestLive } = definitionId === undefined
    ? store.runs.search
    : store.runs.searchOfDefinition;
  const live = newestLive
    .all({ ...filter, beforeOrdinal: after?.position ?? Number.MAX_SAFE_INTEGER });
  const { rows, page } = pageOf(live, RUNS_PER_PAGE, ({ ordinal, id }) => `${ordinal}.${id}`);
  return { rows: rows.filter(({ createdMs }) => createdMs <= beforeMs), page };
}

function chosenToWire({ id, definitionId, title, status }: Run) {
  return { run_id: id, definition_id: definitionId, title, status };
}

function refusalToWire({ report }: Core, error: unknown) {
  if (error instanceof RaylineError) {
    const { message, hint, details } = error;
    return { message, hint, reason: textOf(details?.reason) || undefined };
  }
  report(error);
  return { message: explain(error) };
}
