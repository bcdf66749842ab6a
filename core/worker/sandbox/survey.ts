// Finds what a confined step needs of git and of its agent CLI, and what it must leave alone.

import { dirname, join } from "node:path";
import { isDiskFull, isInside } from "../../base/files.ts";
import { backendNamed, BACKENDS } from "../agents/registry.ts";
import { spawnBash } from "../processes/bash.ts";
import type { Repository } from "../workspace/git.ts";
import type { Mount } from "./confinement.ts";
import functions from "./survey.sh" with { type: "text" };

/**
 * Where an agent CLI keeps its settings and its memory. They name commands and give instructions
 * that the user's next unconfined session would follow, so a confined step may not write them.
 */
export interface AgentFiles {
  /** Under the home folder, unless `configVariable` moves it. */
  configDir?: string;
  configVariable?: string;
  /** Under the home folder, and read-only. */
  read: string[];
  /** In the config folder, and read-only. A missing one is created with this harmless content. */
  reservedFiles: Record<string, string>;
  /** More of those, which are in the config folder only when it has been moved. */
  reservedIfMoved?: Record<string, string>;
  reservedFolders: string[];
  /** In the config folder too, but never created, since even an empty one would have an effect. */
  protected: string[];
  /** Folders there with scripts that the CLI writes for itself. A step gets empty ones. */
  hidden: string[];
  /** One more function of survey.sh to call, with the step's cwd. */
  extraRule?: string;
  /** In the working folder. No step may write these, whichever backend it uses. */
  projectSettings: string[];
  /** In the working folder. A step may edit one that exists, but may not create one. */
  projectMemory: string[];
}

export interface SurveyInputs {
  /** The environment of `ray`, not of the step: a manifest must not choose its own mounts. */
  env: Record<string, string | undefined>;
  workDir: string;
  /** The other folders that the step can write. */
  writable: string[];
  cwd: string;
  /** The checkout that `workDir` is a worktree of. */
  workspace?: Repository;
  /** Set for a prompt. */
  backend?: string;
  /** Mounted in place of an agent CLI's missing folder, so that its conversation can be saved. */
  agentDir: string;
  /** Where files are generated for the step, which it can only read. */
  givenDir: string;
}

export interface Survey {
  mounts: Mount[];
  /** For the step, unless it sets them itself. */
  variables: Record<string, string>;
  /** Undoes what the step did to paths that no mount could protect, and gives those paths. */
  undoChanges(suffix: string): Promise<string[]>;
}

/** A function of survey.sh, and its arguments. */
type Call = string[];
type Finding = [kind: string, path: string, value: string];

const WATCHES = ["absent", "link", "no_link"];

export async function survey(inputs: SurveyInputs): Promise<Survey> {
  const { env, workDir, givenDir, workspace } = inputs;
  const writable = [workDir, ...inputs.writable];
  const run = (calls: Call[]) => runCalls([["begin", ...writable], ...calls], env);
  const agent = agentNeeds(inputs);
  const allFiles = Object.values(BACKENDS).map(({ files }) => files);
  const findings = await run([
    ["keep_out_of_projects", workDir],
    ["guard_in_working_folder", workDir, "protect", ...allFiles.flatMap((f) => f.projectSettings)],
    ["guard_in_working_folder", workDir, "watch", ...allFiles.flatMap((f) => f.projectMemory)],
    ...writable.map((folder) => ["allow_git", folder]),
    ...workspace ? [["allow_borrowing", workDir, workspace.repository, workspace.subfolder]] : [],
    ["write_git_config", workDir, givenDir],
    ...agent.calls,
  ]);
  const mounts = agent.read.map((path): Mount => ({ path, access: "read" }));
  const variables: Record<string, string> = {};
  const watched: Finding[] = [];
  for (const [kind, path, value] of findings) {
    if (WATCHES.includes(kind)) watched.push([kind, path, value]);
    else if (kind === "variable") variables[path] = value;
    else mounts.push({ path, access: kind as Mount["access"], source: value || undefined });
  }
  return {
    mounts,
    variables,
    undoChanges: async (suffix) =>
      (await run(watched.map((watch) => ["undo", suffix, ...watch]))).map(([, path]) => path),
  };
}

function agentNeeds(
  { backend, env, cwd, agentDir, givenDir }: SurveyInputs,
): { calls: Call[]; read: string[] } {
  if (!backend) return { calls: [], read: [] };
  const { files, program, conversations } = backendNamed(backend);
  const home = env.HOME ?? "/";
  // Version managers keep a program in `bin`, and its code in the `lib` beside that.
  const programs = (env.PATH ?? "").split(":").filter((dir) =>
    dir.startsWith("/") && dir !== home && (isInside(dir, home) || isInside(dir, "/tmp"))
  )
    .flatMap((dir) => [dir, join(dirname(dir), "lib/node_modules")]);
  const chosen = env[files.configVariable ?? ""] ?? "";
  // A temporary folder would lose a conversation that the run store cannot keep.
  const mustExist = chosen || !conversations ? "yes" : "";
  const reserved = { ...files.reservedFiles, ...chosen && files.reservedIfMoved };
  // A manifest's own command gets no mount, and has no config folder that we know of.
  if (!program || !files.configDir) {
    return { read: programs, calls: [["allow_program", "node", givenDir]] };
  }
  return {
    read: [...programs, ...files.read.map((name) => join(home, name))],
    calls: [
      ...[program, "node"].map((name) => ["allow_program", name, givenDir]),
      [
        "allow_config_folder",
        join(chosen || join(home, files.configDir), "."),
        mustExist,
        agentDir,
      ],
      ...Object.entries(reserved).map((setting) => ["reserve_setting", ...setting]),
      ...files.reservedFolders.map((name) => ["reserve_setting", `${name}/`]),
      ...files.protected.map((name) => ["protect_setting", name]),
      ...files.hidden.map((name) => ["hide_folder", name]),
      ["protect_loose_files"],
      ...files.extraRule ? [[files.extraRule, cwd]] : [],
    ],
  };
}

/** Each call is passed as its length and its words, so that no path is read as code. */
async function runCalls(calls: Call[], env: SurveyInputs["env"]): Promise<Finding[]> {
  const loop = 'while (($#)); do "${@:2:$1}"; shift $(($1 + 1)); done';
  const given = ["PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"]
    .flatMap((name) => env[name] ? [[name, env[name]]] : []);
  const { success, stdout, stderr } = await spawnBash(`trap '' INT HUP\n${functions}\n${loop}`, {
    args: calls.flatMap((call) => [String(call.length), ...call]),
    env: Object.fromEntries(given),
    stdin: "null",
    stdout: "piped",
    stderr: "piped",
  }).output();
  const errorOutput = new TextDecoder().decode(stderr).trim();
  // The OS's error text comes last. `isDiskFull` looks for it in the cause.
  const cause = new Error(errorOutput.split(": ").at(-1));
  if (!success || isDiskFull(cause)) {
    throw new Error(`Cannot prepare the sandbox: ${errorOutput}`, { cause });
  }
  const fields = new TextDecoder().decode(stdout).matchAll(/([^\0]*)\0([^\0]*)\0([^\0]*)\0/g);
  return [...fields].map((match) => match.slice(1) as Finding);
}
