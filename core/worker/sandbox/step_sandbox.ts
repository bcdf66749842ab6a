// Where a step runs: in the open, or confined, with a scratch folder that no other step shares.

import { join } from "node:path";
import { isInside, realPathOf, removeIfThere, statIfThere } from "../../base/files.ts";
import { backendNamed } from "../agents/registry.ts";
import type { WorkerDeps } from "../job.ts";
import type { Slot } from "../processes/process.ts";
import type { Confinement, JobResult, PlacedJob } from "../work_source.ts";
import { confine, type Mount } from "./confinement.ts";
import { survey } from "./survey.ts";
import { withheldVariables } from "./variables.ts";

export interface StepSandbox {
  slot: Slot;
  /** Puts another process under the step's confinement, with no network. */
  confine(slot: Slot): Slot;
  scratchDir: string;
  cleanUpAfter(running: Promise<JobResult>): Promise<JobResult>;
}

export async function sandboxFor(
  deps: WorkerDeps,
  job: PlacedJob,
  slot: Slot,
): Promise<StepSandbox> {
  const { confinement, work, cwd, taskFolder } = job;
  if (!confinement || confinement.isExempt) {
    const { scratchDir } = deps;
    return { slot, confine: (other) => other, scratchDir, cleanUpAfter: (running) => running };
  }
  const { sandbox, launchDir } = confinement;
  // Ours, and not the step's: a manifest must not choose its own mounts.
  const { env } = deps;
  const backend = work.kind === "turn" ? work.backend : undefined;
  const scratchDir = join(deps.scratchDir, String(job.attemptId));
  // Not inside the scratch folder, where the step could swap it for a link.
  const agentDir = `${scratchDir}.agent`;
  const givenDir = `${scratchDir}.given`;
  const folders = [scratchDir, givenDir, ...backend === undefined ? [] : [agentDir]];
  for (const folder of folders) Deno.mkdirSync(folder, { recursive: true, mode: 0o700 });

  // Not the step's cwd, which a tag can move anywhere.
  const workDir = realPathOf(launchDir);
  const writable = sandbox.write.map(realPathOf);
  const found = await survey({
    workspace: job.workspace,
    env,
    backend,
    agentDir,
    givenDir,
    workDir,
    writable,
    cwd,
  });
  const { workflows, secrets } = deps.guarded();
  // One that a step could have swapped for a link is writable already, and is not followed.
  const isTaskFolderOpen = isInside(taskFolder, launchDir) &&
    !secrets.some((path) => isInside(taskFolder, path));
  const hasNetwork = backend !== undefined || sandbox.network;
  const needed = [...backend ? backendNamed(backend).variables(env) : [], ...sandbox.env ?? []];
  const layout = {
    variables: { ...withheldVariables(env, needed, hasNetwork), ...found.variables },
    // A later mount lies over an earlier one.
    mounts: [
      ...mounts("hidden", ["/tmp", "/run", env.HOME]),
      ...mounts("read", ["/run/systemd/resolve", ...sandbox.read]),
      ...found.mounts,
      ...mounts("write", [workDir, ...sandbox.write]),
      ...mounts("read", workflowFiles(confinement, workflows, workDir)),
      ...secrets.flatMap((path) => {
        const info = statIfThere(path);
        return info ? mounts(info.isDirectory ? "hidden" : "hidden_file", [path]) : [];
      }),
      ...mounts("read", [givenDir]),
      ...mounts("write", [scratchDir, isTaskFolderOpen ? undefined : taskFolder]),
    ],
  };
  return {
    slot: confine(slot, sandbox, layout, hasNetwork),
    confine: (other) => confine(other, sandbox, layout, false),
    scratchDir,
    async cleanUpAfter(running) {
      let planted: string | undefined;
      const result = await running.finally(async () => {
        [planted] = await found.undoChanges(`.refused-${deps.clock.nowMs()}`);
        for (const folder of folders) removeIfThere(folder);
      });
      if (!planted) return result;
      const violation =
        `a confined step may not create or replace ${planted}, so it was renamed. ` +
        "Create it yourself if it is wanted";
      return { ...result, violation };
    },
  };
}

function mounts(access: Mount["access"], paths: (string | undefined)[]): Mount[] {
  return paths.flatMap((path) => path && path !== "/" ? { path: realPathOf(path), access } : []);
}

/** A workflow's folder, unless the run works in it: then only its own files. */
function workflowFiles({ workflows }: Confinement, others: string[], workDir: string): string[] {
  const holdsWork = (location: string) => isInside(workDir, realPathOf(location));
  return [
    ...workflows.flatMap(({ location, files }) =>
      holdsWork(location) ? files.map((name) => join(location, name)) : location
    ),
    ...others.filter((location) => isInside(location, workDir) && !holdsWork(location)),
  ];
}
