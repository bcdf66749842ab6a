// Workflows: those found on disk, stored definitions, and their schedules.

import type * as Reply from "../../protocol/replies/mod.ts";
import { rfc3339 } from "../base/clock.ts";
import type { JsonObject } from "../base/json.ts";
import { DEFAULT_PROJECT } from "../base/projects.ts";
import { keyOf, type Schedule } from "../base/schedule.ts";
import type { Core } from "../core.ts";
import { definitionNotFound, findVersion } from "../engine/definitions.ts";
import { drawDefinition } from "../forms/definitions.ts";
import { drawScope } from "../forms/state/describe.ts";
import type { Workflow, WorkflowProblem } from "../forms/state/registry.ts";
import { loadScope } from "../forms/state/scopes/load.ts";
import type { VersionKey } from "../store/definitions.ts";
import type { Store } from "../store/store.ts";
import { streamOf } from "./pages.ts";

export async function listWorkflows({ registry }: Core): Promise<Reply.Workflow[]> {
  await registry.refresh?.();
  return registry.workflows.map(workflowToWire);
}

export async function readWorkflow({ registry }: Core, id: string): Promise<Reply.Workflow> {
  return workflowToWire(registry.get(id));
}

export async function listWorkflowProblems(
  { registry }: Core,
  includesSkipped: boolean,
): Promise<Reply.WorkflowProblem[]> {
  await registry.refresh?.();
  return [
    ...registry.problems.map((problem) => problemToWire(problem, "broken")),
    ...includesSkipped ? registry.skipped.map((folder) => problemToWire(folder, "skipped")) : [],
  ];
}

export async function listAllWorkflows(core: Core, project: string): Promise<Reply.WorkflowList> {
  const { store } = core;
  const hasFiles = project === DEFAULT_PROJECT;
  const onDisk = hasFiles ? await listWorkflows(core) : [];
  const stored = store.definitions.versions.all({ project })
    .filter(({ id }, index, all) => id !== all[index - 1]?.id)
    .map((key) => {
      const body = store.definitions.byVersion.one(key).body as JsonObject;
      const form = body.steps ? "step" as const : "code" as const;
      return { id: key.id, form, version: key.version, input_schema: body.input_schema };
    });
  return {
    workflows: [...onDisk.map((one) => ({ ...one, form: "state" as const })), ...stored]
      .sort((a, b) => a.id < b.id ? -1 : 1),
    problems: hasFiles ? await listWorkflowProblems(core, false) : [],
  };
}

export function listDefinitions(
  { store }: Core,
  project: string,
  id?: string,
): AsyncIterable<Reply.Definition> {
  const keys = store.definitions.versions.all({ project, id });
  return streamOf(keys, (key) => definitionToWire(store, key));
}

/** By default the highest version. */
export async function readDefinition(
  { store }: Core,
  project: string,
  id: string,
  version?: number,
): Promise<Reply.Definition> {
  const key = findVersion(store, project, id, version);
  if (!key) throw definitionNotFound(project, id, version);
  return definitionToWire(store, key);
}

function definitionToWire(store: Store, key: VersionKey): Reply.Definition {
  const { body, createdMs } = store.definitions.byVersion.one(key);
  return { ...key, kind: "workflow", body, created_at: rfc3339(createdMs) };
}

function workflowToWire({ id, manifest }: Workflow): Reply.Workflow {
  return {
    id,
    name: manifest.name,
    description: manifest.description,
    input: manifest.input,
    default_budget: manifest.defaultBudgetUsd,
    requires_human_input: manifest.requiresHumanInput === true,
    backend: manifest.backend?.name,
  };
}

function problemToWire(problem: WorkflowProblem, kind: "broken" | "skipped") {
  const { id, location: path, file, line, cause, message: error } = problem;
  return { id, kind, path, file, line, cause, error };
}

export async function listSchedules(
  { schedules, store }: Core,
  wanted: string,
): Promise<Reply.Schedule[]> {
  return schedules.filter(({ project = DEFAULT_PROJECT }) => project === wanted)
    .map((schedule) => describeSchedule(store, schedule));
}

/** A schedule as people read it: when it is due next, and what came of its last due time. */
function describeSchedule(store: Store, schedule: Schedule): Reply.Schedule {
  const key = keyOf(schedule);
  const row = store.schedules.byKey.get({ key });
  const tick = store.schedules.lastTick.get({ key });
  return {
    workflow: schedule.workflow,
    cron: schedule.cron,
    timezone: schedule.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
    overlap: schedule.overlap ?? "skip",
    catch_up: schedule.catch_up ?? false,
    next_at: rfc3339(store.timers.systemTimer.get({ kind: "schedule", stepKey: key })?.dueMs),
    last_at: rfc3339(row?.lastMs),
    last_run_id: row?.lastRunId,
    last_tick: tick &&
      { due_at: rfc3339(tick.dueMs), outcome: tick.outcome, error: tick.error, count: tick.count },
  };
}

export async function drawWorkflow(
  { store, pool, registry }: Core,
  project: string,
  id: string,
  version?: number,
): Promise<Reply.Drawing> {
  const key = findVersion(store, project, id, version);
  if (key) return drawDefinition(store, key);
  if (project !== DEFAULT_PROJECT || !registry.has(id)) {
    throw definitionNotFound(project, id, version);
  }
  return drawScope(await loadScope(registry.get(id).location, pool));
}
