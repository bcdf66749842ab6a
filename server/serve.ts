// The daemon: the core, behind an HTTP server.

import { ownerOf } from "../core/base/actor.ts";
import { sleep, systemClock } from "../core/base/clock.ts";
import { explain } from "../core/base/errors.ts";
import { type Core, type CoreOptions, type Listener, startCore } from "../core/core.ts";
import type { Front } from "./front/front.ts";
import { checkSource } from "./http/access/guard.ts";
import { Keyring, type KeySource, NOBODY, SignInLink } from "./http/access/keys.ts";
import { OwnerCheck } from "./http/access/owner.ts";
import type { ApiKey } from "./http/access/scopes.ts";
import { createApp } from "./http/app.ts";
import { type Handler, LAST_REPLIES_MS, listen, LOOPBACK, urlOf } from "./http/listen.ts";
import type { Daemon } from "./http/route.ts";
import { Streams } from "./http/streams.ts";

const DEFAULT_REQUEST_TIMEOUT_MS = 30_000;

export interface ServeOptions extends Omit<CoreOptions, "maxPollMs"> {
  host?: string;
  port: number;
  keys?: ApiKey[];
  keySource?: KeySource;
  /** Whether its steps are unconfined only because nobody else was expected. */
  isPersonal?: boolean;
  /** Whether a daemon with no key lets in every user of the machine, and not only its own. */
  isOpenToAll?: boolean;
  /** If set, start-up logs a link that gives this key to a browser. */
  signInKey?: string;
  allowHosts?: string[];
  allowOrigins?: string[];
  requestTimeoutMs?: number;
}

export type Serving = Awaited<ReturnType<typeof startCore>>;

/** Disposing of it kills the steps in flight, and frees the pool and any port of its own. */
export function serve(options: ServeOptions, front?: Front): Promise<Serving> {
  // A long poll must answer before a proxy or the client gives up on the request.
  const maxPollMs = (options.requestTimeoutMs ?? DEFAULT_REQUEST_TIMEOUT_MS) * 0.8;
  return startCore({ ...options, maxPollMs }, (core) => openListener(core, options, front));
}

function openListener(core: Core, options: ServeOptions, front?: Front): Listener {
  const { clock, log, report } = core;
  const { keys = [], allowHosts = [], allowOrigins = [], host = LOOPBACK } = options;
  const streams = new Streams(clock);
  core.shutdown.notify = (notice) => streams.notify(notice);
  const keyring = new Keyring({
    keys,
    source: options.keySource,
    keylessName: options.isOpenToAll
      ? NOBODY.identity.name
      : ownerOf(options.env ?? Deno.env.toObject()).name,
    report,
  });
  const daemon: Daemon = {
    core,
    access: {
      keyring,
      ownerOfPersonal: keys.length > 0 && options.isPersonal ? new OwnerCheck() : undefined,
      owner: keys.length === 0 && !options.isOpenToAll ? new OwnerCheck() : undefined,
      signInLink: options.signInKey === undefined ? undefined : new SignInLink(options.signInKey),
      allowHosts,
      allowOrigins,
    },
    timeouts: { clock, requestTimeoutMs: options.requestTimeoutMs ?? DEFAULT_REQUEST_TIMEOUT_MS },
    streams,
  };
  const app = createApp(daemon);
  const opened = Promise.withResolvers<typeof app.fetch>();
  const handle: Handler = (request, peer) => opened.promise.then((answer) => answer(request, peer));
  const server = front?.lead(handle) ?? listen({ host, port: options.port, handle, clock, report });
  const url = urlOf(server.addr);
  return {
    url,
    open() {
      opened.resolve(app.fetch);
      log({ level: "info", event: "listening", message: greeting(url, daemon), fields: { url } });
      const flaw = options.notify && publicUrlFlaw(daemon, options.notify.publicUrl, url);
      if (flaw) log({ level: "warn", event: "public_url", message: flaw });
      const link = daemon.access.signInLink?.at(url);
      if (link) {
        const message = "This system does not tell which user is calling, so a key is needed. " +
          `This link signs one browser in: ${link}`;
        log({ level: "info", event: "sign_in_link", message, fields: { url: link } });
      }
    },
    async [Symbol.asyncDispose]() {
      keyring[Symbol.dispose]();
      streams.closeAll();
      // A start-up that failed has held requests back.
      opened.resolve(() => new Response(null, { status: 503 }));
      await Promise.race([server.shutdown(), sleep(systemClock, LAST_REPLIES_MS)]);
    },
  };
}

/** Why the links in notifications may not open, if so. No request's `Host` is trusted for them. */
function publicUrlFlaw(
  { access }: Daemon,
  publicUrl: string | undefined,
  ownUrl: string,
): string | undefined {
  if (publicUrl === undefined) {
    return `Notifications link to ${ownUrl}. If people reach this daemon at another address, ` +
      "set public_url under [raymond.serve]";
  }
  try {
    checkSource(access, new Request(new URL(publicUrl).origin));
  } catch (error) {
    return `Notifications link to ${publicUrl}, which will be refused: ${explain(error)}`;
  }
}

function greeting(url: string, { core, access }: Daemon): string {
  const { roots, workflows } = core.registry;
  const found = roots.length === 0
    ? "step workflows only (no --root was given)"
    : `${workflows.length} workflow${workflows.length === 1 ? "" : "s"}`;
  const who = access.owner
    ? "to this user alone (--auth asks for a key)"
    : access.keyring.isOpen
    ? "open to everyone on this machine (--auth asks for a key)"
    : "to those with a key";
  return `Serving ${found} on ${url}, ${who}`;
}
