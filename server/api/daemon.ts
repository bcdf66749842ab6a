// The routes that are about the daemon itself, and not about any run.

import { once } from "node:events";
import { RaylineError } from "../../core/base/errors.ts";
import { VERSION } from "../../core/base/version.ts";
import { listProjects, type Metric, readMetrics, readReadiness } from "../../core/views/daemon.ts";
import { readHealth } from "../../core/views/health.ts";
import { hasSharedLimits } from "../../core/views/limits.ts";
import { SignInBody } from "../../protocol/requests/console.ts";
import { route } from "../http/route.ts";
import { textStream } from "../http/streams.ts";

export const daemonRoutes = [
  route({
    method: "GET",
    path: "/healthz",
    summary: "Tell that the daemon is up",
    scope: "public",
    reply: (replies) => replies.Health,
    handle: ({ core }) => readHealth(core),
  }),
  route({
    method: "GET",
    path: "/readyz",
    summary: "Tell that the daemon takes work: it can write runs, and read traces",
    scope: "public",
    reply: (replies) => replies.Health,
    handle: ({ core }) => readReadiness(core),
  }),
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
  route({
    method: "GET",
    path: "/v1/api/session",
    summary: "Tell what the caller's key may do, and in which projects",
    scope: "read",
    reply: (replies) => replies.Session,
    async handle({ core, daemon, request, caller }) {
      return {
        version: VERSION,
        name: caller.identity.name,
        via: caller.identity.via,
        has_key: caller.hasKey,
        scopes: daemon.access.keyring.identify(request.headers).scopes,
        projects: caller.projects ?? await listProjects(core),
        has_limits: await hasSharedLimits(core) || undefined,
        has_webhooks: core.webhooks.length > 0 || undefined,
      };
    },
  }),
  route({
    method: "POST",
    path: "/v1/api/sign-in",
    summary: "Trade the code in start-up's sign-in link for a key, once",
    scope: "public",
    body: SignInBody,
    reply: (replies) => replies.SignIn,
    handle({ daemon, body }) {
      const key = daemon.access.signInLink?.redeem(body.code);
      if (key) return { key };
      throw new RaylineError({
        code: "unauthorized",
        message: "This sign-in link has been used, or is from an earlier start",
        hint: "Sign in with a key from .raymond/keys.toml",
      });
    },
  }),
  route({
    method: "GET",
    path: "/events",
    summary: "Stream the daemon's own events",
    scope: "read",
    reply: "text/event-stream",
    handle: ({ daemon, caller }) =>
      daemon.streams.open(caller, (closing) => ({
        async next() {
          if (!closing.aborted) await once(closing, "abort");
          return { done: true, value: undefined };
        },
      }), { hearsNotices: true }),
  }),
  route({
    method: "POST",
    path: "/shutdown",
    summary: "Let the steps in flight finish and stop; a second call kills them",
    scope: "admin",
    reply: "text/plain",
    handle({ core: { shutdown } }) {
      shutdown.advance();
      return textStream(shutdown.report(), "text/plain; charset=utf-8");
    },
  }),
];

function render([name, type, help, samples]: Metric): string {
  const lines = samples.map(([labels, value, suffix = ""]) => {
    const pairs = Object.entries(labels).map(([label, text]) =>
      `${label}="${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`
    );
    return `${name}${suffix}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${value}\n`;
  });
  return `# HELP ${name} ${help}.\n# TYPE ${name} ${type}\n${lines.join("")}`;
}
