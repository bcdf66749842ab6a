// What a confined step sees of the file system.

import { join } from "node:path";
import type { Mount, Sandbox } from "./confinement.ts";
import { isInside, statIfThere } from "../../base/files.ts";
import { MANIFEST_FILE } from "../../forms/state/scopes/manifest.ts";
import type { Scope } from "../../forms/state/scopes/scope.ts";
import { README_FILE } from "../../forms/state/scopes/state_name.ts";
import type { Step } from "../../forms/state/runner/step.ts";

export interface Scene {
  step: Step;
  sandbox: Sandbox;
  /** Ours, and not the step's: a manifest must not choose its own mounts. */
  env: Record<string, string | undefined>;
  scratchDir: string;
  givenDir: string;
  /** Those that the run has entered. */
  scopes: Scope[];
  /** The daemon's other workflows. */
  workflows: string[];
  /** The project's `.raymond`, and the stores wherever they are. */
  secrets: string[];
}

/** `surveyed` are the mounts for git and for the agent CLI. */
export function mountsFor(scene: Scene, surveyed: Mount[]): Mount[] {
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
    ...surveyed,
    ...mounts("write", [workDir, ...sandbox.write]),
    ...mounts("read", workflowFiles(scene, workDir)),
    ...secrets,
    ...mounts("read", [scene.givenDir]),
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

/** Null if nothing is there, and unset where `ray` may not look. */
function peek(path: string): Deno.FileInfo | null | undefined {
  return mayRead(path) ? statIfThere(path) ?? null : undefined;
}

export function realPathOf(path: string): string {
  return peek(path) ? Deno.realPathSync(path) : path;
}

function mayRead(path: string): boolean {
  return Deno.permissions.querySync({ name: "read", path }).state === "granted";
}
