import * as z from "zod";
import { RaylineError } from "../../../../core/base/errors.ts";
import { VERSION } from "../../../../core/base/version.ts";
import { listProjects } from "../../../../core/views/daemon.ts";
import { route } from "../../../http/route.ts";

export const sessionRoutes = [
  route({
    method: "GET",
    path: "/v1/api/session",
    summary: "Tell what the caller's key may do, and in which projects",
    scope: "read",
    reply: (replies) => replies.Session,
    async handle({ core, daemon, request, caller }) {
      return {
        version: VERSION,
        has_key: caller.hasKey,
        scopes: daemon.access.keyring.identify(request.headers).scopes,
        projects: caller.projects ?? await listProjects(core),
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
