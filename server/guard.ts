// The daemon runs shell commands, so a web page must not be able to reach it through a browser.

import { isIP } from "node:net";
import { RaylineError } from "../core/errors.ts";

export function checkCaller({ headers, url }: Request): void {
  const { host, hostname } = new URL(url);
  // A name that an attacker's DNS points at this machine would count as the page's own origin.
  if (hostname !== "localhost" && !isIP(hostname.replace(/^\[|\]$/g, ""))) {
    throw forbidden(`This daemon does not answer to the host "${hostname}"`, "Use localhost");
  }
  const origin = headers.get("origin");
  if (origin !== null && URL.parse(origin)?.host !== host) {
    throw forbidden(`Pages from ${origin} may not call this daemon`);
  }
  if (headers.has("forwarded") || headers.has("x-forwarded-for")) {
    throw forbidden("This daemon has no key, so it does not answer through a proxy");
  }
}

function forbidden(message: string, hint?: string): RaylineError {
  return new RaylineError({ code: "forbidden", message, hint });
}
