// The web UI. Its files hold no data, so they need no key: the page asks for one.

import { RaylineError } from "../../core/base/errors.ts";
import { sha256 } from "../../core/base/ids.ts";
import { type Route, route } from "../http/route.ts";

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  // A preview is fetched with the key in a header, and shown from memory.
  "img-src 'self' blob:",
  "frame-src blob:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

const HEADERS = {
  "content-security-policy": POLICY,
  "x-frame-options": "DENY",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cross-origin-opener-policy": "same-origin",
  // The browser asks each time, so a newer daemon is never shown by an older page.
  "cache-control": "no-cache",
};

export const uiRoutes: Route[] = [
  file("/", "text/html", () => import("../../ui/index.html", { with: { type: "text" } })),
  file(
    "/ui/icon.svg",
    "image/svg+xml",
    () => import("../../ui/icon.svg", { with: { type: "text" } }),
  ),
  file(
    "/ui/app.js",
    "text/javascript",
    // @ts-ignore: the build writes it, and the daemon must load from source without it.
    () => import("../../dist/ui/app.js", { with: { type: "text" } }),
  ),
  file(
    "/ui/app.css",
    "text/css",
    // @ts-ignore: as above.
    () => import("../../dist/ui/app.css", { with: { type: "text" } }),
  ),
];

function file(
  path: string,
  mediaType: `${string}/${string}`,
  load: () => Promise<{ default: string }>,
): Route {
  let etag: string | undefined;
  return route({
    method: "GET",
    path,
    summary: path === "/" ? "Open the web UI" : "A file of the web UI",
    scope: "public",
    reply: mediaType,
    async handle({ request }) {
      const { default: text } = await load().catch(notBuilt);
      etag ??= `W/"${sha256(text)}"`;
      const headers = { ...HEADERS, etag, "content-type": `${mediaType}; charset=utf-8` };
      const isFresh = request.headers.get("if-none-match") === etag;
      return new Response(isFresh ? null : text, { status: isFresh ? 304 : 200, headers });
    },
  });
}

function notBuilt(): never {
  throw new RaylineError({
    code: "unavailable",
    message: "The web UI has not been built",
    hint: "Run: deno task build",
  });
}
