// Who may call the daemon, from its flags, its environment and its files.

import { canTellOwners } from "../../server/http/access/own_sockets.ts";
import { type ApiKey, KEY_SCOPES } from "../../server/http/access/scopes.ts";
import type { ServeOptions } from "../../server/serve.ts";
import { usageError } from "../flags.ts";
import type { Config } from "../project/config.ts";
import { addAdminKey, keysFileOf, KeyText, loadSecrets } from "../project/keys_file.ts";
import type { Project } from "../project/project.ts";
import type { ServeFlags } from "./serve_flags.ts";

const LOOPBACK = /^(localhost|127\.\d+\.\d+\.\d+|::1)$/;

type AccessOptions = Pick<
  ServeOptions,
  "host" | "keys" | "isOpenToAll" | "signInKey" | "allowHosts" | "allowOrigins"
>;

export async function accessOf(
  project: Project,
  { serve = {}, sandbox }: Config,
  flags: ServeFlags,
  log: (message: string) => void,
): Promise<AccessOptions> {
  const host = flags.host ?? serve.host;
  const allowHosts = [...serve.allow_hosts ?? [], ...flags["allow-host"] ?? []].map(hostOf);
  const allowOrigins = [...serve.allow_origins ?? [], ...flags["allow-origin"] ?? []].map(originOf);
  const keys = [...namedKeys(flags), ...loadSecrets(project).key ?? []];
  const isExposed = (host !== undefined && !LOOPBACK.test(host)) || allowHosts.length > 0;
  const auth = flags.auth ?? serve.auth;
  const needsKey = auth || isExposed || sandbox;
  const isOwnerUnknown = !needsKey && auth === undefined && !await canTellOwners();
  if (keys.length === 0 && (needsKey || isOwnerUnknown)) {
    keys.push(addAdminKey(project));
    log(`Made an admin key. It is in ${keysFileOf(project)}`);
  }
  const admin = keys.find(({ scopes }) => scopes.includes("admin"));
  const signInKey = isOwnerUnknown ? admin?.key : undefined;
  return { host, keys, isOpenToAll: auth === false, signInKey, allowHosts, allowOrigins };
}

function namedKeys(flags: ServeFlags): ApiKey[] {
  return KEY_SCOPES.flatMap((scope) => {
    const variable = `RAY_${scope.toUpperCase()}_KEY`;
    const fromEnvironment = Deno.env.get(variable)?.trim();
    const given = (flags[`${scope}-key`] ?? []).map((text) => parseKey(`--${scope}-key`, text));
    if (fromEnvironment) given.push(parseKey(variable, fromEnvironment));
    return given.map((key) => ({ key, scopes: [scope] }));
  });
}

/** An empty flag, as from an unset shell variable, must not leave the daemon open. */
function parseKey(source: string, text: string): string {
  const parsed = KeyText.safeParse(text);
  if (parsed.success) return parsed.data;
  throw usageError(`${source} ${parsed.error.issues[0]?.message}`);
}

function hostOf(text: string): string {
  const url = URL.parse(`http://${text}`);
  if (url?.pathname === "/" && !text.includes("*")) return url.host;
  throw usageError(`An allowed host is a name such as ray.example.com, not "${text}"`);
}

function originOf(text: string): string {
  const origin = URL.parse(text)?.origin ?? "null";
  if (origin !== "null" && !origin.includes("*")) return origin;
  throw usageError(`An allowed origin is a site such as https://app.example.com, not "${text}"`);
}
