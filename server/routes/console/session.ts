import { STATE_PROJECT } from "../../../core/states/launch.ts";
import { VERSION } from "../../../core/version.ts";
import type { Caller } from "../../access/keys.ts";
import type { Daemon } from "../../daemon.ts";
import { route } from "../../route.ts";

export const sessionRoutes = [
  route({
    method: "GET",
    path: "/v1/api/session",
    summary: "Tell what the caller's key may do, and in which projects",
    scope: "read",
    reply: "Session",
    handle({ daemon, request, caller }) {
      return {
        version: VERSION,
        has_key: caller.hasKey,
        scopes: daemon.access.keyring.identify(request.headers).scopes,
        projects: projectsOf(daemon, caller),
      };
    },
  }),
];

/** Those that the key names, or else all that have workflows. */
export function projectsOf({ runtime }: Daemon, caller: Caller): string[] {
  const known = runtime.engine.store.console.projects.all().map(({ project }) => project);
  return caller.projects ?? [...new Set([STATE_PROJECT, ...known])];
}
