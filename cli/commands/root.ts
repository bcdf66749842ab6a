// `ray` with no subcommand: it runs a workflow, or does what one of its action flags names.

import { dirname, resolve } from "node:path";
import { explain } from "../../core/base/errors.ts";
import { locate } from "../../core/forms/state/scopes/locator.ts";
import { defineCommand, type Invocation, type Needs } from "../command.ts";
import { switchFlag, textFlag, usageError } from "../flags.ts";
import { projectNeeds } from "../launcher/grants.ts";
import { commandLinePool, findProject } from "../project/project.ts";
import { printPatch } from "../terminal/diff.ts";
import { warn } from "../terminal/output.ts";
import { claudeProjectsDir, printClaudeContext } from "./claude_context.ts";
import { initConfig } from "./init.ts";
import { listUnfinished, printStatus } from "./list.ts";
import { RUN_FLAGS, type RunFlags } from "./run_flags.ts";

const loadRun = () => import("./run.ts");
const loadViews = () => import("../../core/views/local_runs.ts");

const ACTION_FLAGS = {
  "list": switchFlag("list the runs that have not completed"),
  "recover": switchFlag("list the runs that can be resumed"),
  "status": textFlag("ID", "show a run's budget and agents"),
  "diff": textFlag("ID", "print a run's changes to its workspace, as a patch"),
  "init-config": switchFlag("write a commented .raymond/config.toml"),
  "claude_context_for_session": textFlag("ID", "print a Claude Code conversation's size in tokens"),
};

export const rootCommand = defineCommand({
  usage: "ray [workflow]",
  summary: "Run a workflow: a folder of states, a .yaml file, a .zip file or the URL of one.",
  flags: { ...RUN_FLAGS, ...ACTION_FLAGS },
  invoke([locator], flags) {
    const project = findProject(Deno.cwd());
    const pool = commandLinePool(project, flags["state-dir"]);
    const needing = (
      read: () => string[] | Promise<string[]>,
      run: Invocation["run"],
    ): Invocation => ({
      run,
      needs: async (): Promise<Needs> => {
        const base = projectNeeds(project, pool, flags);
        return { ...base, read: [...base.read, ...await read()] };
      },
    });
    const simple = (run: Invocation["run"]) => needing(() => [], run);
    const upgraded = (run: Invocation["run"]) => async () => {
      const { upgradePool } = await import("../../core/commands/upgrade.ts");
      await upgradePool(pool, (error) => warn(explain(error)));
      return await run();
    };
    const whole = async (id: string) => (await loadViews()).wholeRunId(pool, id);
    const pinnedFolders = async (id: string) =>
      parentFoldersOf(await (await loadViews()).pinnedLocations(pool, id));
    const { resume: runId, fork: originalId, status, claude_context_for_session: sessionId } =
      flags;
    const { diff } = flags;
    if (diff === undefined && (flags.at === undefined) !== (originalId === undefined)) {
      throw usageError("--fork and --at go together", "Run ray --fork ID --at STEP");
    }
    const stray = (["goto", "output-json", "step"] as const).find((name) =>
      flags[name] !== undefined
    );
    if (stray && runId === undefined) {
      throw usageError(`--${stray} applies to --resume`, "Leave it out");
    }
    return onlyAction({
      "a workflow": locator !== undefined &&
        needing(
          () => parentFoldersOf([locationOf(locator)]),
          async () => (await loadRun()).run(project, pool, locator, flags),
        ),
      "--resume": runId !== undefined &&
        needing(
          () => pinnedFolders(runId),
          upgraded(async () =>
            (await loadRun()).resume(project, pool, await whole(runId), withoutLaunchFlags(flags))
          ),
        ),
      "--fork": originalId !== undefined &&
        needing(
          () => pinnedFolders(originalId),
          upgraded(async () =>
            (await loadRun()).fork(project, pool, await whole(originalId), flags)
          ),
        ),
      "--list": flags.list && simple(upgraded(() => listUnfinished(pool))),
      "--recover": flags.recover &&
        simple(upgraded(() => listUnfinished(pool, "No recoverable workflows found."))),
      "--status": status !== undefined &&
        simple(upgraded(async () => printStatus(project, pool, await whole(status)))),
      "--diff": diff !== undefined && simple(upgraded(async () => {
        const { readLocalPatch } = await loadViews();
        await printPatch((await readLocalPatch(pool, await whole(diff), flags.at)).readable);
        return 0;
      })),
      "--init-config": flags["init-config"] && simple(() => initConfig(project)),
      "--claude_context_for_session": sessionId !== undefined &&
        needing(() => [claudeProjectsDir()], () => printClaudeContext(sessionId)),
    });
  },
});

function onlyAction(actions: Record<string, Invocation | false | undefined>): Invocation {
  const named = Object.keys(actions).filter((name) => actions[name]);
  const chosen = Object.values(actions).find(Boolean);
  if (chosen && named.length === 1) return chosen;
  throw usageError(
    chosen ? `${named.join(" and ")} cannot be given together` : "no workflow was named",
    chosen ? "Give one of them" : "Run ray WORKFLOW, or see ray --help",
  );
}

function withoutLaunchFlags(flags: RunFlags): RunFlags {
  const stray = (["workflow-id", "title", "continue-session", "worktree"] as const).find((name) =>
    flags[name]
  );
  if (!stray) return flags;
  throw usageError(`--${stray} applies to a new run, not to --resume`, "Leave it out");
}

function locationOf(locator: string): string {
  try {
    return locate(locator, { cwd: Deno.cwd() }).location;
  } catch {
    // The run will report what is wrong with the path, and needs read access to find that out.
    return resolve(locator);
  }
}

/** A workflow reaches its siblings by `../name`, so it needs the folder that holds it. */
function parentFoldersOf(locations: string[]): string[] {
  return locations.filter((location) => location.startsWith("/")).map(dirname);
}
