import { resolve } from "node:path";
import { RaylineError } from "../../core/errors.ts";
import { statIfThere } from "../../core/files.ts";
import type { LogLine } from "../../server/log.ts";
import { defineCommand, GRANT_FLAGS } from "../command.ts";
import { type FlagValues, listFlag, numberFlag, textFlag } from "../flags.ts";
import { projectNeeds, quietConfig } from "../launcher/grants.ts";
import { type Config, loadConfig } from "../project/config.ts";
import { daemonPool, findProject, prepareHome, type Project } from "../project/project.ts";
import { runDefaults } from "../project/run_defaults.ts";
import { onSignals } from "../signals.ts";
import { paint, plain, stderr, warn } from "../terminal/output.ts";
import { Port } from "../values.ts";
import { listUnfinished } from "./list.ts";
import { RUN_FLAGS, withFlags } from "./run_flags.ts";

const DEFAULT_PORT = 8080;

const SERVE_FLAGS = {
  "root": listFlag("DIR", "a folder that holds workflows"),
  "launch": listFlag("ID", "a workflow to start once the daemon is up"),
  "port": numberFlag("PORT", `the port to listen on (default: ${DEFAULT_PORT})`, Port),
  "workdir": textFlag("DIR", "where runs work, and where the search for .raymond starts"),
  "dangerously-skip-permissions": RUN_FLAGS["dangerously-skip-permissions"],
  ...GRANT_FLAGS,
};

type ServeFlags = FlagValues<typeof SERVE_FLAGS>;

const listCommand = defineCommand({
  usage: "list",
  summary: "list the daemon's runs that have not completed; it need not be running",
  flags: { workdir: SERVE_FLAGS.workdir },
  invoke(_, flags) {
    const project = findProject(resolve(flags.workdir ?? "."));
    return {
      run: () => listUnfinished(daemonPool(project)),
      needs: () => ({ read: [project.rootDir], write: [] }),
    };
  },
});

export const serveCommand = defineCommand({
  usage: "serve",
  summary: "run workflows as a daemon, behind an HTTP API",
  flags: SERVE_FLAGS,
  subcommands: [listCommand],
  invoke(_, flags) {
    const project = findProject(resolve(flags.workdir ?? "."));
    return {
      run: () => runDaemon(project, flags),
      needs() {
        const config = quietConfig(project);
        const { read, write } = projectNeeds(project, daemonPool(project), flags);
        return {
          read: [...read, ...rootsOf(project, config, flags), workDirOf(project, config, flags)],
          write,
        };
      },
    };
  },
});

async function runDaemon(project: Project, flags: ServeFlags): Promise<number> {
  const config = withFlags(loadConfig(project, warn), flags);
  const pool = daemonPool(project);
  const workDir = workDirOf(project, config, flags);
  if (!statIfThere(workDir)?.isDirectory) {
    const message = `The working directory ${workDir} is not a folder`;
    throw new RaylineError({ code: "bad_request", message, hint: "Create it, or name another" });
  }
  // Only the daemon pays for loading the server.
  const { serve } = await import("../../server/serve.ts");
  prepareHome(project);
  await using serving = await serve({
    pool,
    roots: rootsOf(project, config, flags),
    port: flags.port ?? config.serve?.port ?? DEFAULT_PORT,
    launchIds: flags.launch ?? [],
    launchDefaults: {
      budgetUsd: config.budget,
      workDir,
      settingsFor: (runId) => runDefaults(config, pool, runId),
    },
    log,
  });
  const { shutdown, runtime } = serving.daemon;
  using _ = onSignals(
    ["SIGINT", "SIGTERM"],
    (signal) => signal === "SIGINT" ? shutdown.advance() : shutdown.cancel(),
  );
  await Promise.race([shutdown.completed, runtime.failure.then((error) => Promise.reject(error))]);
  return 0;
}

function rootsOf({ rootDir }: Project, { serve }: Config, flags: ServeFlags): string[] {
  const fromConfig = serve?.root ? [resolve(rootDir, serve.root)] : [];
  return [...new Set([...fromConfig, ...(flags.root ?? []).map((root) => resolve(root))])];
}

function workDirOf({ rootDir }: Project, { serve }: Config, flags: ServeFlags): string {
  return flags.workdir || !serve?.workdir
    ? resolve(flags.workdir ?? ".")
    : resolve(rootDir, serve.workdir);
}

function log({ level, message }: LogLine): void {
  const text = message.replaceAll("\n", " ");
  const shown = level === "info"
    ? plain(text)
    : paint(level === "warn" ? "yellow" : "red", `${level}: ${text}`);
  stderr.raw(`${paint("dim", new Date().toISOString())} ${shown}\n`);
}
