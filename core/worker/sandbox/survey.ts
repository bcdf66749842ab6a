// Finds what a confined step needs of git and of its agent CLI, and what it must leave alone.

import { dirname, join } from "node:path";
import { isInside } from "../../base/files.ts";
import { isDiskFull } from "../../base/full_disk.ts";
import type { Mount } from "./confinement.ts";
import { spawnBash } from "../processes/bash.ts";
import { AGENT_FILES, PROJECT_MEMORY, PROJECT_SETTINGS } from "./agent_files.ts";
import functions from "./survey.sh" with { type: "text" };

export interface SurveyInputs {
  /** Ours, and not the step's: a manifest must not choose its own mounts. */
  env: Record<string, string | undefined>;
  workDir: string;
  /** The other folders that the step can write. */
  writable: string[];
  cwd: string;
  /** Set for a prompt. */
  backend?: string;
  /** Stands in for an agent CLI's folder, so that its conversation can be saved. */
  agentDir: string;
  /** Takes the files that are made for the step, which it can only read. */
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
  const { env, workDir, givenDir } = inputs;
  const writable = [workDir, ...inputs.writable];
  const run = (calls: Call[]) => runCalls([["begin", ...writable], ...calls], env);
  const agent = agentNeeds(inputs);
  const findings = await run([
    ["keep_out_of_projects", workDir],
    ["guard_in_working_folder", workDir, "protect", ...PROJECT_SETTINGS],
    ["guard_in_working_folder", workDir, "watch", ...PROJECT_MEMORY],
    ...writable.map((folder) => ["allow_git", folder]),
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
  { backend = "", env, cwd, agentDir, givenDir }: SurveyInputs,
): { calls: Call[]; read: string[] } {
  const files = AGENT_FILES[backend];
  if (!files) return { calls: [], read: [] };
  const home = env.HOME ?? "/";
  // Version managers keep a program in `bin`, and its code in the `lib` beside that.
  const programs = (env.PATH ?? "").split(":").filter((dir) =>
    dir.startsWith("/") && dir !== home && (isInside(dir, home) || isInside(dir, "/tmp"))
  )
    .flatMap((dir) => [dir, join(dirname(dir), "lib/node_modules")]);
  const chosen = env[files.configVariable] ?? "";
  const isClaude = backend === "claude";
  // It lists MCP servers, and moves into a config folder that was chosen.
  const reserved = { ...files.reserved, ...isClaude && chosen && { ".claude.json": "{}\n" } };
  return {
    read: [...programs, ...files.read.map((name) => join(home, name))],
    calls: [
      ...[backend, "node"].map((program) => ["allow_program", program, givenDir]),
      ["allow_config_folder", join(chosen || join(home, files.configDir), "."), chosen, agentDir],
      ...Object.entries(reserved).map((setting) => ["reserve_setting", ...setting]),
      ...files.protected.map((name) => ["protect_setting", name]),
      ...files.hidden.map((name) => ["hide_folder", name]),
      ["protect_loose_files"],
      ...isClaude ? [["allow_claude_project", cwd]] : [],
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
  const complaint = new TextDecoder().decode(stderr).trim();
  // The system's own words come last, and tell a full disk from other trouble.
  const cause = new Error(complaint.split(": ").at(-1));
  if (!success || isDiskFull(cause)) {
    throw new Error(`Cannot prepare the sandbox: ${complaint}`, { cause });
  }
  const fields = new TextDecoder().decode(stdout).matchAll(/([^\0]*)\0([^\0]*)\0([^\0]*)\0/g);
  return [...fields].map((match) => match.slice(1) as Finding);
}
