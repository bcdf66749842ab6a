import type { Histogram } from "../../core/base/histogram.ts";
import { peakSpend } from "../../core/engine/attempts.ts";
import { STATE_PROJECT } from "../../core/forms/state/launch.ts";
import type { Daemon } from "../daemon.ts";
import { route } from "../http/route.ts";
import { countsToWire } from "../wire/summary.ts";
import { projectsOf } from "./v1/console/session.ts";

type Sample = [labels: Record<string, string>, value: number, suffix?: string];

export const metricRoutes = [
  route({
    method: "GET",
    path: "/metrics",
    summary: "Read the daemon's figures, in Prometheus's text format",
    scope: "read",
    reply: "text/plain",
    handle({ daemon, caller }) {
      return new Response(metrics(daemon, projectsOf(daemon, caller)).join(""), {
        headers: { "content-type": "text/plain; version=0.0.4; charset=utf-8" },
      });
    },
  }),
];

function metrics(
  { runtime: { engine: { store, clock, stepTimes } } }: Daemon,
  projects: string[],
): string[] {
  const byProject = (valueOf: (project: string) => number) =>
    projects.map((project): Sample => [{ project }, valueOf(project)]);
  const queues = projects.flatMap((project) => [
    { labels: { project, executor: "worker" }, ...store.console.workerQueue.one({ project }) },
    ...project === STATE_PROJECT
      ? [{ labels: { project, executor: "local" }, ...store.console.localQueue.one() }]
      : [],
  ]);
  const runs = projects.flatMap((project) =>
    Object.entries(countsToWire(store, project)).map((
      [status, count],
    ): Sample => [{ project, status }, count])
  );
  return [
    family("ray_runs", "gauge", "Runs that are kept, by status", runs),
    family(
      "ray_queue_depth",
      "gauge",
      "Steps that wait for a worker or a process",
      queues.map(({ labels, count }) => [labels, count]),
    ),
    family(
      "ray_queue_age_seconds",
      "gauge",
      "How long the oldest of them has waited",
      queues.map((
        { labels, oldestMs },
      ) => [labels, oldestMs ? (clock.nowMs() - oldestMs) / 1000 : 0]),
    ),
    family(
      "ray_open_asks",
      "gauge",
      "Asks that wait for a person",
      byProject((project) => project === STATE_PROJECT ? store.console.askCount.one().count : 0),
    ),
    family(
      "ray_cost_usd_total",
      "counter",
      "What steps have spent",
      byProject((project) => peakSpend(store, project) / 1e9),
    ),
    family(
      "ray_outbox_backlog",
      "gauge",
      "Journal rows not yet traced, and notifications not yet sent",
      [
        [{ outbox: "traces" }, store.outbox.backlog.one().count],
        [{ outbox: "notifications" }, store.notifications.backlog.one().count],
      ],
    ),
    family("ray_step_duration_seconds", "histogram", "How long steps ran", samplesOf(stepTimes)),
    family(
      "ray_commit_duration_seconds",
      "histogram",
      "How long transactions took, with their fsync",
      samplesOf(store.commitTimes),
    ),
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

function family(name: string, type: string, help: string, samples: Sample[]): string {
  const lines = samples.map(([labels, value, suffix = ""]) => {
    const pairs = Object.entries(labels).map(([label, text]) =>
      `${label}="${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`
    );
    return `${name}${suffix}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${value}\n`;
  });
  return `# HELP ${name} ${help}.\n# TYPE ${name} ${type}\n${lines.join("")}`;
}
