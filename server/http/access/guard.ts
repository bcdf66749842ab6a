// The daemon runs shell commands, so a web page must not be able to reach it through a browser.

import { isIP } from "node:net";
import { RaylineError } from "../../../core/base/errors.ts";
import type { Keyring, SignInLink } from "./keys.ts";
import { type OwnerCheck, type Peer, TOKEN_HEADER } from "./owner.ts";

export interface Access {
  keyring: Keyring;
  /** Set while there is no key, unless the daemon was opened to the whole machine. */
  owner?: OwnerCheck;
  /** Set if the daemon needs keys, but did not start as a shared one, so its steps are unconfined. */
  ownerOfPersonal?: OwnerCheck;
  signInLink?: SignInLink;
  allowHosts: string[];
  allowOrigins: string[];
}

/** Refuses a foreign `Host` or `Origin`. Gives the origin, if that is another site that is allowed. */
export function checkSource(access: Access, { headers, url }: Request): string | undefined {
  const { host, hostname } = URL.parse(url) ?? { host: "", hostname: "" };
  // A name that an attacker's DNS points at this machine would count as the page's own origin.
  const isOwnName = hostname === "localhost" || isIP(hostname.replace(/^\[|\]$/g, "")) !== 0;
  if (!isOwnName && !access.allowHosts.includes(hostname) && !access.allowHosts.includes(host)) {
    throw forbidden(
      `This daemon does not answer to the host "${hostname}"`,
      "Start it with --allow-host",
    );
  }
  if (access.keyring.isOpen && isRelayed(headers)) {
    throw forbidden(
      "This daemon has no key, so it does not answer through a proxy",
      "Start it with --auth",
    );
  }
  const origin = headers.get("origin");
  if (origin === null || URL.parse(origin)?.host === host) return undefined;
  if (access.allowOrigins.includes(origin)) return origin;
  throw forbidden(`Pages from ${origin} may not call this daemon`, "Start it with --allow-origin");
}

/** A person whose key was added after start-up must not reach unconfined steps from another account. */
export async function checkPerson(
  { ownerOfPersonal: owner }: Access,
  peer: Peer,
  request: Request,
): Promise<void> {
  if (!owner || (!isRelayed(request.headers) && await owner.isOwner(peer, request))) return;
  throw forbidden(
    "This daemon started as a personal one, so only its own user may use a named key",
    "Restart it, and it will be shared and confine its steps",
  );
}

const RELAY_HEADERS = [
  "forwarded",
  "via",
  "x-forwarded-for",
  "x-forwarded-host",
  "x-forwarded-proto",
  "x-real-ip",
];

function isRelayed(headers: Headers): boolean {
  return RELAY_HEADERS.some((name) => headers.has(name));
}

export function corsHeaders(origin: string): Record<string, string> {
  return {
    "access-control-allow-origin": origin,
    "access-control-allow-methods": "GET, POST, DELETE",
    "access-control-allow-headers":
      `authorization, content-encoding, content-type, last-event-id, range, x-mcpd-key, ${TOKEN_HEADER}`,
    "access-control-expose-headers": TOKEN_HEADER,
    "access-control-max-age": "600",
    "vary": "origin",
  };
}

function forbidden(message: string, hint: string): RaylineError {
  return new RaylineError({ code: "forbidden", message, hint });
}
