// Holds what the clients were told, and what the bodies did, against what the daemon says now.

import { expect } from "expect";
import { checkStore } from "../simulation/invariants.ts";
import { openReader } from "../simulation/store_reader.ts";
import { treeOf } from "../support/forms.ts";
import { REQUEST_COST_USD } from "../support/mock_model.ts";
import { until } from "../support/until.ts";
import { FILE_BYTES } from "./customer.ts";
import { PACKED } from "./workflows.ts";

export async function audit({ daemon, project, agents, stories, outputs }) {
  const get = (path) => daemon.commandWithRetry((api) => api.get(`/v1/api${path}`));
  const starts = Map.groupBy(project.lines("bodies"), (step) => step);

  async function checkRun(id, story) {
    const { run, attempts } = (await get(`/runs/${id}`)).body;
    const { events } = (await get(`/runs/${id}/events`)).body;
    const forces = events.filter(({ kind }) => kind === "run_reopened").length;
    expect(forces).toBeLessThanOrEqual(story.forces);
    for (const [stepKey, tries] of Map.groupBy(attempts, (attempt) => attempt.step_key)) {
      const step = `${id} ${stepKey}`;
      const last = tries.at(-1);
      const allowed = last.effect === "at_most_once" ? 1 + forces : Infinity;
      const recorded = tries.filter((attempt) => attempt.started_at).length;
      const began = starts.get(step)?.length ?? 0;
      expect({ step, isTooOften: began > Math.min(allowed, recorded) })
        .toEqual({ step, isTooOften: false });
      if (last.status === "succeeded" && last.kind !== "wait") expect(began).toBeGreaterThan(0);
      if (!outputs.has(step)) continue;
      expect(last).toMatchObject({ status: "succeeded", output: outputs.get(step) });
      expect(last.cost_usd).toBeGreaterThan(0);
      outputs.delete(step);
    }
    return { run, attempts, events };
  }

  for (const story of stories) {
    const { run, attempts, events } = await checkRun(story.id, story);
    expect(run.status).toBe(story.isCancelled ? "cancelled" : "succeeded");
    expect(events.slice(0, story.journal.length)).toEqual(story.journal);
    await until(async () => (await get(`/traces/${run.trace_id}`)).status === 200);
    const requests = agents.requestsOf(story.id);
    if (requests > 0) {
      checkSpend(story, requests, { run, attempts, events });
      continue;
    }
    if (story.isCancelled) continue;
    if (story.definition === "batch") {
      expect(attempts.find(({ kind }) => kind === "wait").output).toBe(story.name);
      continue;
    }
    const { output } = (await checkRun(story.stateRunId, story)).run;
    const label = story.answered ?? story.uploads.at(-1);
    expect(output).toBe(`${PACKED} ${label} ${label}a ${label}b ${2 * FILE_BYTES} ${story.name}`);
  }
  expect([...outputs.keys()]).toEqual([]);
  expect(treeOf(project.path(".raymond/tasks")).filter((name) => name.includes(".staging")))
    .toEqual([]);
  expect(await daemon.stepProcesses()).toEqual([]);

  using runs = openReader(project.path(".raymond/serve-state/ray.runs.db"));
  using traces = openReader(project.path(".raymond/serve-state/ray.db"));
  checkStore(runs.rows);
  expect(runs.rows("SELECT id FROM runs WHERE parent_id IS NULL")).toHaveLength(stories.length);
  for (const { rows } of [runs, traces]) {
    expect(rows("PRAGMA integrity_check")[0].integrity_check).toBe("ok");
  }
}

/** A request is charged at most once. Only one that ray never heard the end of may go uncharged. */
function checkSpend(story, requests, { run, attempts, events }) {
  const charged = story.requestsCharged = Number((run.cost_usd / REQUEST_COST_USD).toFixed(6));
  const costs = attempts.map(({ step_key, status, cost_usd }) => [step_key, status, cost_usd]);
  const heard = events.filter(({ kind }) => ["tool_invocation", "state_completed"].includes(kind));
  const wasCutOff = attempts.some(({ status }) => status !== "succeeded");
  // A cancelled run's cost lacks its last turn.
  const least = story.isCancelled ? 0 : wasCutOff ? heard.length : requests;
  if (charged < least || charged > requests) {
    const evidence = JSON.stringify({ backend: story.definition, charged, least, requests, costs });
    throw new Error(`The spend of ${story.id} is wrong: ${evidence}`);
  }
  if (!story.isCancelled) expect(run.output).toBe("sent");
}
