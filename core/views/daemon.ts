// The daemon as a whole: its health, its projects and its metrics.

import type * as Reply from "../../protocol/replies/mod.ts";
import type { Histogram } from "../base/histogram.ts";
import { DEFAULT_PROJECT } from "../base/projects.ts";
import type { Core } from "../core.ts";
import { countOpenAsks } from "./asks.ts";
import { readHealth } from "./health.ts";
import { countsToWire } from "./wire.ts";

export type Sample = [labels: Record<string, string>, value: number, suffix?: string];

type Kind = "gauge" | "counter" | "histogram";

export type Metric = [name: string, kind: Kind, help: string, samples: Sample[]];

/** Throws unless the daemon takes work: it can write runs, and read traces. */
export async function readReadiness(core: Core): Promise<Reply.Health> {
  core.shutdown.refuseIfClosing();
  await core.store.checkWritable();
  await core.tracing.check();
  return await readHealth(core);
}

/** The projects that have workflows. */
export async function listProjects({ store, webhooks }: Core): Promise<string[]> {
  const known = [...store.views.projects.all(), ...webhooks].map(({ project }) => project);
  return [...new Set([DEFAULT_PROJECT, ...known])];
}

export async function readMetrics({ runtime }: Core, projects: string[]): Promise<Metric[]> {
  const { store, clock, stepTimes } = runtime.engine;
  const byProject = (valueOf: (project: string) => number) =>
    projects.map((project): Sample => [{ project }, valueOf(project)]);
  const queues = projects.flatMap((project) => [
    { labels: { project, executor: "worker" }, ...store.views.workerQueue.one({ project }) },
    ...project === DEFAULT_PROJECT
      ? [{ labels: { project, executor: "local" }, ...store.views.localQueue.one() }]
      : [],
  ]);
  const runs = projects.flatMap((project) =>
    Object.entries(countsToWire(store, project)).map((
      [status, count],
    ): Sample => [{ project, status }, count])
  );
  const depths = queues.map(({ labels, count }): Sample => [labels, count]);
  const ageOf = (oldestMs?: number) => oldestMs ? (clock.nowMs() - oldestMs) / 1000 : 0;
  const ages = queues.map(({ labels, oldestMs }): Sample => [labels, ageOf(oldestMs)]);
  const asks = byProject((project) => countOpenAsks(store, project));
  const costs = byProject((project) => store.spend.peak.one({ project }).usd);
  return [
    ["ray_runs", "gauge", "Runs that are kept, by status", runs],
    ["ray_queue_depth", "gauge", "Steps that wait for a worker or a process", depths],
    ["ray_queue_age_seconds", "gauge", "How long the oldest of them has waited", ages],
    ["ray_open_asks", "gauge", "Asks that wait for a person", asks],
    ["ray_cost_usd_total", "counter", "What steps have spent", costs],
    ["ray_outbox_backlog", "gauge", "Journal rows not yet traced, and notifications not yet sent", [
      [{ outbox: "traces" }, store.outbox.backlog.one().count],
      [{ outbox: "notifications" }, store.notifications.backlog.one().count],
    ]],
    ["ray_step_duration_seconds", "histogram", "How long steps ran", samplesOf(stepTimes)],
    [
      "ray_commit_duration_seconds",
      "histogram",
      "How long transactions took, with their fsync",
      samplesOf(store.commitTimes),
    ],
  ];
}

function samplesOf({ buckets, sumSeconds }: Histogram): Sample[] {
  return [
    ...buckets.map((
      { upToSeconds, count },
    ): Sample => [{ le: String(upToSeconds).replace("Infinity", "+Inf") }, count, "_bucket"]),
    [{}, sumSeconds, "_sum"],
    [{}, buckets.at(-1)?.count ?? 0, "_count"],
  ];
}
