import { STATE_PROJECT } from "../../../core/states/launch.ts";
import { VERSION } from "../../../core/version.ts";
import { route } from "../../route.ts";

export const sessionRoutes = [
  route({
    method: "GET",
    path: "/v1/api/session",
    summary: "Tell what the caller's key may do, and in which projects",
    scope: "read",
    reply: "Session",
    handle({ daemon, request, caller }) {
      const known = daemon.runtime.engine.store.console.projects.all().map(({ project }) =>
        project
      );
      return {
        version: VERSION,
        has_key: caller.hasKey,
        scopes: daemon.access.keyring.identify(request.headers).scopes,
        projects: caller.projects ?? [...new Set([STATE_PROJECT, ...known])],
      };
    },
  }),
];
