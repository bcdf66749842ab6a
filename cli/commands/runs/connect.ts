import { RaylineError } from "../../../core/base/errors.ts";
import { statIfThere } from "../../../core/base/files.ts";
import { parseJson } from "../../../core/base/json.ts";
import { addressFileOf, postgresMarkOf } from "../../../core/base/pool.ts";
import { onlyMatch, SHORT_ID_CHARS } from "../../../core/base/short_id.ts";
import { shellWord } from "../../../core/base/text.ts";
import type { Overview } from "../../../protocol/replies/console.ts";
import { ApiError, Rayline } from "../../../sdk/mod.ts";
import { isPersonsKey } from "../../../server/http/access/scopes.ts";
import { type CommandSpec, defineCommand } from "../../command.ts";
import { type FlagTable, type FlagValues, listFlag, textFlag } from "../../flags.ts";
import { daemonPool } from "../../project/daemon_pool.ts";
import { loadSecrets } from "../../project/keys_file.ts";
import { findProject } from "../../project/project.ts";
import { WebAddress } from "../../values.ts";

export const DAEMON_FLAGS = {
  url: listFlag(
    "URL",
    "the daemon (default: this project's), whose key is RAY_KEY, and each standby",
    WebAddress,
  ),
  project: textFlag("NAME", "the project, where there are several"),
};

export type DaemonFlags = FlagValues<typeof DAEMON_FLAGS>;

export const pathOf = (runId: string): string => `/runs/${encodeURIComponent(runId)}`;

export interface Remote {
  client: Rayline;
  project?: string;
  /** With the wire's own field names, so that `--json` prints what the API documents. */
  call<Reply>(
    method: "GET" | "POST" | "DELETE",
    path: string,
    options?: {
      body?: object;
      query?: Record<string, string | number | undefined>;
      signal?: AbortSignal;
    },
  ): Promise<Reply>;
  /** A command line for `ray` that reaches the same daemon. */
  command(words: string): string;
}

/** A subcommand of `ray runs`, which works through a daemon. */
export function remoteCommand<Table extends FlagTable>(spec: {
  usage: string;
  summary: string;
  flags: Table;
  run(remote: Remote, args: string[], flags: FlagValues<Table>): Promise<number | void>;
}): CommandSpec {
  return defineCommand({
    ...spec,
    flags: { ...spec.flags, ...DAEMON_FLAGS },
    invoke: (args, flags) => ({
      async run() {
        const remote = connect(flags as DaemonFlags);
        try {
          const given = /[<[]run[>\]]/.test(spec.usage) && args.length > 0
            ? args.with(0, await resolveRunId(remote, args[0]!))
            : args;
          return await spec.run(remote, given, flags as FlagValues<Table>) ?? 0;
        } catch (error) {
          return rethrowApiError(error);
        }
      },
    }),
  });
}

/** A run may be named by the short id that the web UI shows, unless several have it. */
export async function resolveRunId(remote: Remote, given: string): Promise<string> {
  if (given.length !== SHORT_ID_CHARS) return given;
  const query = { project: remote.project, short_id: given, limit: 5 };
  const { runs } = await remote.call<{ runs: { run_id: string }[] }>("GET", "/run-summaries", {
    query,
  });
  return onlyMatch(given, runs.map((run) => run.run_id));
}

export function connect({ url: urls = [], project }: DaemonFlags): Remote {
  // The project's own key goes to the project's own daemon, and never to a --url.
  const own = urls.length === 0 ? projectDaemon() : undefined;
  const client = new Rayline({
    endpoint: own?.url ?? (urls.length === 1 ? urls[0]! : urls),
    apiKey: Deno.env.get("RAY_KEY") || own?.key,
    project,
    parseJson,
  });
  return {
    client,
    project,
    call: (method, path, options) => client.request(method, `/v1/api${path}`, options),
    command: (words) => [`ray ${words}`, ...urls.map(shellWord)].join(" --url "),
  };
}

function projectDaemon(): { url: string; key?: string } {
  const project = findProject(Deno.cwd());
  const pool = daemonPool(project);
  const file = addressFileOf(pool);
  if (!statIfThere(file)) {
    const mayStandBy = statIfThere(postgresMarkOf(pool));
    throw new RaylineError({
      code: "unavailable",
      message: `No daemon ${mayStandBy ? "leads" : "is running"} in ${project.rootDir}`,
      hint: mayStandBy
        ? "Name each of its database's daemons with --url, and set RAY_KEY"
        : "Start one with ray serve, or name another with --url",
    });
  }
  const keys = isInsideStep() ? [] : loadSecrets(project).key;
  // A named key is another person's, and what it does is recorded under their name.
  const admin = keys?.find((key) => key.scopes.includes("admin") && !isPersonsKey(key));
  return {
    url: Deno.readTextFileSync(file).trim(),
    key: admin?.key ?? Deno.env.get("RAY_ADMIN_KEY"),
  };
}

/** A step gets only the key that its workflow gives it, so that an agent cannot answer its own ask. */
function isInsideStep(): boolean {
  return Deno.env.has("RAYMOND_WORKFLOW_ID");
}

export function rethrowApiError(error: unknown): never {
  if (!(error instanceof ApiError)) throw error;
  const { message = error.message } = error.body as { message?: string } ?? {};
  if (error.status !== 401) throw new Error(message, { cause: error });
  throw new Error(
    isInsideStep() && !Deno.env.get("RAY_KEY")
      ? "This daemon needs a key, and ray looks for none inside a step. " +
        "To give the step one, set RAY_KEY in its workflow's environment"
      : `${message}. Or set RAY_KEY`,
    { cause: error },
  );
}

export function overviewOf(remote: Remote, runId: string): Promise<Overview> {
  return remote.call("GET", `${pathOf(runId)}/overview`);
}
