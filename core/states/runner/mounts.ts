// What a confined step sees of the file system.

import { dirname, join } from "node:path";
import type { Mount, Sandbox } from "../../executors/confinement.ts";
import { isInside, statIfThere } from "../../files.ts";
import { MANIFEST_FILE } from "../scopes/manifest.ts";
import type { Scope } from "../scopes/scope.ts";
import { README_FILE } from "../scopes/state_name.ts";
import type { Step } from "./step.ts";

interface AgentFiles {
  /** Under the home folder: where it keeps its login and conversations, and is installed. */
  folder: string;
  write: string[];
  read: string[];
  /** Under the home folder too, unless the variable names another. */
  configDir: string;
  configVariable: string;
  /** In that folder. They can name commands, which the user's next unconfined session would run. */
  settings: string[];
}

const AGENT_FILES: Record<string, AgentFiles> = {
  claude: {
    folder: ".claude",
    write: [".claude.json"],
    read: [".local/share/claude"],
    configDir: ".claude",
    configVariable: "CLAUDE_CONFIG_DIR",
    settings: ["settings.json"],
  },
  pi: {
    folder: ".pi",
    write: [],
    read: [],
    configDir: ".pi/agent",
    configVariable: "PI_CODING_AGENT_DIR",
    settings: ["settings.json", "extensions"],
  },
};

const GIT_SETTINGS = ["config", "config.worktree", "commondir", "modules"];

export interface Scene {
  step: Step;
  sandbox: Sandbox;
  /** Ours, and not the step's: a manifest must not choose its own mounts. */
  env: Record<string, string | undefined>;
  /** Set for a prompt. */
  backend?: string;
  scratchDir: string;
  /** Stands in for an agent CLI's folder that does not exist, so that its conversation can be saved. */
  agentDir: string;
  /** Those that the run has entered. */
  scopes: Scope[];
  /** The daemon's other workflows. */
  workflows: string[];
  /** The project's `.raymond`, and the stores wherever they are. */
  secrets: string[];
}

export function mountsFor(scene: Scene): Mount[] {
  const { step: { agent, settings }, sandbox, env } = scene;
  // Not the agent's cwd, which a tag can move anywhere.
  const workDir = realPathOf(settings.launchDir);
  const mounts = (access: Mount["access"], paths: (string | undefined)[]) =>
    paths.flatMap((path) => path && path !== "/" ? { path: realPathOf(path), access } : []);
  const secrets = scene.secrets.flatMap((path) => {
    const info = statIfThere(path);
    return info ? mounts(info.isDirectory ? "hidden" : "hidden_file", [path]) : [];
  });
  const { taskFolder } = agent.place;
  // One that a step could have swapped for a link is writable already, and is not followed.
  const isTaskFolderOpen = isInside(taskFolder, settings.launchDir) &&
    !scene.secrets.some((path) => isInside(taskFolder, path));
  return [
    ...mounts("hidden", ["/tmp", "/run", env.HOME]),
    ...mounts("read", ["/run/systemd/resolve", ...sandbox.read]),
    ...agentMounts(scene),
    ...mounts("write", [workDir, ...sandbox.write]),
    ...mounts("read", workflowFiles(scene, workDir)),
    ...[workDir, ...sandbox.write].flatMap(gitMounts),
    ...secrets,
    ...mounts("write", [scene.scratchDir, isTaskFolderOpen ? undefined : taskFolder]),
  ];
}

/** A workflow's folder, unless the run works in it: then only its own files. */
function workflowFiles({ scopes, workflows }: Scene, workDir: string): string[] {
  const holdsWork = (location: string) => isInside(workDir, realPathOf(location));
  const entered = scopes.filter(({ kind }) => kind !== "url").flatMap(({ location, states }) =>
    holdsWork(location)
      ? [MANIFEST_FILE, ...Object.keys(states)].filter((name) => name !== README_FILE).map((name) =>
        join(location, name)
      )
      : location
  );
  return [
    ...entered,
    ...workflows.filter((location) => isInside(location, workDir) && !holdsWork(location)),
  ];
}

/** Hooks and config name commands that the user's next git would run. */
function gitMounts(folder: string): Mount[] {
  const git = join(realPathOf(folder), ".git");
  const info = peek(git);
  if (info === null) return [];
  if (info?.isFile) return [{ path: git, access: "read" }];
  const hooks = join(git, "hooks");
  return [
    { path: hooks, access: peek(hooks) === null ? "frozen_empty" : "read" },
    ...GIT_SETTINGS.map((name): Mount => ({ path: join(git, name), access: "read" })),
  ];
}

/**
 * What is not there cannot be made read-only, yet would steer the user's next git or `ray`: to
 * another config, or to another project that has no sandbox.
 */
export function pathsToKeepAbsent({ step: { settings }, sandbox }: Scene): string[] {
  const { launchDir } = settings;
  const marks = [".raymond", ".git"].map((name) => join(launchDir, name));
  return [
    ...marks.some(peek) ? [] : marks,
    ...[launchDir, ...sandbox.write].filter((dir) => peek(join(dir, ".git"))?.isDirectory)
      .flatMap((dir) => ["commondir", "config.worktree"].map((name) => join(dir, ".git", name))),
  ].filter((path) => peek(path) === null);
}

function agentMounts({ backend, env, agentDir }: Scene): Mount[] {
  const files = backend === undefined ? undefined : AGENT_FILES[backend];
  if (!files) return [];
  const home = env.HOME ?? "/";
  // Version managers keep a program in `bin`, and its code in the `lib` beside that.
  const programs = (env.PATH ?? "").split(":").filter((dir) =>
    dir.startsWith("/") && dir !== home && (isInside(dir, home) || isInside(dir, "/tmp"))
  )
    .flatMap((dir) => [dir, join(dirname(dir), "lib/node_modules")]);
  const atHome = (name: string) => join(home, name);
  const chosen = [env[files.configVariable] || []].flat();
  const settings = [atHome(files.configDir), ...chosen]
    .flatMap((dir) => files.settings.map((name) => join(dir, name)));
  const mount = (access: Mount["access"]) => (path: string): Mount => ({ path, access });
  return [
    { path: atHome(files.folder), access: "write", fallback: home === "/" ? undefined : agentDir },
    ...[...files.write.map(atHome), ...chosen].map(mount("write")),
    ...[...programs, ...files.read.map(atHome), ...settings].map(mount("read")),
  ];
}

/** Null if nothing is there, and unset where `ray` may not look. */
function peek(path: string): Deno.FileInfo | null | undefined {
  return mayRead(path) ? statIfThere(path) ?? null : undefined;
}

function realPathOf(path: string): string {
  return peek(path) ? Deno.realPathSync(path) : path;
}

function mayRead(path: string): boolean {
  return Deno.permissions.querySync({ name: "read", path }).state === "granted";
}
