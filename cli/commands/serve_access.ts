// Who may call the daemon, and whether its steps are confined. Both are decided once, at start-up.

import { explain, RaylineError } from "../../core/base/errors.ts";
import { KEY_SCOPES } from "../../protocol/key_scopes.ts";
import { canTellOwners } from "../../server/http/access/own_sockets.ts";
import { type ApiKey, isPersonsKey } from "../../server/http/access/scopes.ts";
import type { ServeOptions } from "../../server/serve.ts";
import { usageError } from "../flags.ts";
import type { Config } from "../project/config.ts";
import {
  addKey,
  keyIdsOf,
  keysFileOf,
  keySourceOf,
  KeyText,
  loadSecrets,
} from "../project/keys_file.ts";
import type { Project } from "../project/project.ts";
import { sandboxOf } from "../project/run_defaults.ts";
import type { ServeFlags } from "./serve_flags.ts";

const LOOPBACK = /^(localhost|127\.\d+\.\d+\.\d+|::1)$/;

type AccessOptions = Pick<
  ServeOptions,
  | "host"
  | "keys"
  | "keySource"
  | "keyIds"
  | "isPersonal"
  | "isOpenToAll"
  | "signInKey"
  | "allowHosts"
  | "allowOrigins"
  | "sandbox"
  | "confinesEveryRun"
>;

export async function accessOf(
  project: Project,
  config: Config,
  flags: ServeFlags,
  log: (event: string, message: string) => void,
): Promise<AccessOptions> {
  const { serve = {} } = config;
  const host = flags.host ?? serve.host;
  const allowHosts = [...serve.allow_hosts ?? [], ...flags["allow-host"] ?? []].map(hostOf);
  const allowOrigins = [...serve.allow_origins ?? [], ...flags["allow-origin"] ?? []].map(originOf);
  const fixed = givenKeys(flags);
  const keys = [...fixed, ...loadSecrets(project).key ?? []];
  const shared = sharedBecause(config, { host, allowHosts, keys });
  const isConfinedByDefault = shared !== undefined && config.sandbox === undefined;
  const sandbox = await sandboxOf(project, {
    ...config,
    sandbox: config.sandbox ?? isConfinedByDefault,
  })
    .catch((error: unknown) =>
      Promise.reject(isConfinedByDefault ? cannotConfine(shared, error) : error)
    );
  if (shared) {
    const steps = sandbox ? "are confined" : "are not confined, as sandbox = false asks";
    log("shared", `This daemon is shared, since ${shared}. Its steps ${steps}`);
  }
  const auth = flags.auth ?? serve.auth;
  const needsKey = auth || shared || sandbox;
  const isOwnerUnknown = !needsKey && auth === undefined && !await canTellOwners();
  // `ray runs` needs a key that is nobody else's.
  if (keys.every(isPersonsKey) && (needsKey || isOwnerUnknown)) {
    keys.push(addKey(project, { scopes: ["admin"] }));
    log("key_made", `Made an admin key. It is in ${keysFileOf(project)}`);
  }
  const admin = keys.find(({ scopes }) => scopes.includes("admin"));
  return {
    host,
    keys,
    keySource: keySourceOf(project, fixed),
    keyIds: () => keyIdsOf(project, fixed),
    isPersonal: !shared && config.sandbox === undefined,
    isOpenToAll: auth === false,
    signInKey: isOwnerUnknown ? admin?.key : undefined,
    allowHosts,
    allowOrigins,
    sandbox,
    confinesEveryRun: config.sandbox,
  };
}

/** Why other people's text can reach the daemon's agents. Unset for a personal daemon. */
function sharedBecause(
  config: Config,
  { host, allowHosts, keys }: { host?: string; allowHosts: string[]; keys: ApiKey[] },
): string | undefined {
  if (host !== undefined && !LOOPBACK.test(host)) return `it listens on ${host}`;
  if (allowHosts.length > 0) return `it answers to ${allowHosts[0]}`;
  if (config.webhook?.length) return "it has a webhook";
  if (keys.some(isPersonsKey)) return "it has named keys";
}

function cannotConfine(reason: string, error: unknown): RaylineError {
  return new RaylineError({
    code: "unavailable",
    message: `This daemon is shared, since ${reason}, so it confines its steps. ${explain(error)}`,
    hint:
      "Or, to run them with all of your rights, set sandbox = false under [raymond] in .raymond/config.toml",
  });
}

function givenKeys(flags: ServeFlags): ApiKey[] {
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
