import * as z from "zod";
import { RaylineError } from "../../../../core/base/errors.ts";
import { STATE_PROJECT } from "../../../../core/forms/state/launch.ts";
import { VERSION } from "../../../../core/base/version.ts";
import type { Caller } from "../../../http/access/keys.ts";
import type { Daemon } from "../../../daemon.ts";
import { route } from "../../../http/route.ts";

export const sessionRoutes = [
  route({
    method: "GET",
    path: "/v1/api/session",
    summary: "Tell what the caller's key may do, and in which projects",
    scope: "read",
    reply: (replies) => replies.Session,
    handle({ daemon, request, caller }) {
      return {
        version: VERSION,
        has_key: caller.hasKey,
        scopes: daemon.access.keyring.identify(request.headers).scopes,
        projects: projectsOf(daemon, caller),
      };
    },
  }),
  route({
    method: "POST",
    path: "/v1/api/sign-in",
    summary: "Trade the code in start-up's sign-in link for a key, once",
    scope: "public",
    body: z.object({ code: z.string() }),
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
];

/** Those that the key names, or else all that have workflows. */
export function projectsOf({ runtime }: Daemon, caller: Caller): string[] {
  const known = runtime.engine.store.console.projects.all().map(({ project }) => project);
  return caller.projects ?? [...new Set([STATE_PROJECT, ...known])];
}
