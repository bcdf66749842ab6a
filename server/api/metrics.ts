import { listProjects, type Metric, readMetrics } from "../../core/views/daemon.ts";
import { route } from "../http/route.ts";

export const metricRoutes = [
  route({
    method: "GET",
    path: "/metrics",
    summary: "Read the daemon's figures, in Prometheus's text format",
    scope: "read",
    reply: "text/plain",
    async handle({ core, caller }) {
      const metrics = await readMetrics(core, caller.projects ?? await listProjects(core));
      return new Response(metrics.map(render).join(""), {
        headers: { "content-type": "text/plain; version=0.0.4; charset=utf-8" },
      });
    },
  }),
];

function render({ name, type, help, samples }: Metric): string {
  const lines = samples.map(([labels, value, suffix = ""]) => {
    const pairs = Object.entries(labels).map(([label, text]) =>
      `${label}="${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`
    );
    return `${name}${suffix}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${value}\n`;
  });
  return `# HELP ${name} ${help}.\n# TYPE ${name} ${type}\n${lines.join("")}`;
}
