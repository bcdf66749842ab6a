// A step in a workspace: the worktree is made ready before it, and checkpointed after it.

import { explain } from "../../base/errors.ts";
import { type RetryWrite, statIfThere } from "../../base/files.ts";
import { failureReason } from "../../base/text.ts";
import type { Blobs } from "../blobs.ts";
import type { WorkerDeps } from "../job.ts";
import type { StepContext } from "../processes/process.ts";
import { sandboxFor } from "../sandbox/step_sandbox.ts";
import { runScript } from "../script.ts";
import type { JobResult, JobWorkspace, PlacedJob } from "../work_source.ts";
import { fetchBaseCommit } from "./fetch.ts";
import { Worktree } from "./worktree.ts";

// A confined step's git directory has copies of the repository's branches. This runs in the
// sandbox, since a step may have left links there. A branch that has diverged is left as it is.
const UPDATE_BRANCHES = `
git -c core.hooksPath=/dev/null -c protocol.file.allow=always fetch --quiet --no-tags \\
  --no-write-fetch-head --no-auto-gc "$RAY_REPOSITORY" 'refs/heads/*:refs/heads/*' \\
  "^refs/heads/$RAY_BRANCH" "^$(git symbolic-ref -q HEAD || echo refs/none)" || true`;

/** Gives the step's result with the checkpoint of what it left. */
export type TakeCheckpoint = (result: JobResult) => Promise<JobResult>;

export async function enterWorkspace(
  deps: WorkerDeps,
  job: PlacedJob,
  workspace: JobWorkspace,
  blobs: Blobs,
  context: StepContext & { retryWrite: RetryWrite },
): Promise<TakeCheckpoint> {
  const { signal, retryWrite } = context;
  const worktree = new Worktree(workspace, blobs, deps.env);
  const task = { folder: job.taskFolder, commit: workspace.taskCommit };
  const { confinement } = job;
  const isConfined = confinement !== undefined;
  // These run what earlier steps wrote, so they are confined even before a state that is exempt.
  const run = (name: string, body: string, network: boolean) => {
    const own = confinement &&
      { ...confinement, isExempt: false, sandbox: { ...confinement.sandbox, network } };
    return runAsStep(deps, { ...job, confinement: own }, name, body, {
      ...context,
      cwd: workspace.dir,
    });
  };
  if (workspace.arrival !== undefined && !statIfThere(workspace.dir)) {
    await fetchBaseCommit(deps.env, workspace, signal);
  }
  await retryWrite(() => {
    deps.checkNotMoved();
    return worktree.open({ task, joined: workspace.joined, isConfined, signal }, async () => {
      if (workspace.setup) await run("The workspace's setup", `set -e; ${workspace.setup}`, true);
    });
  });
  if (isConfined) await run("Updating the workspace's branches", UPDATE_BRANCHES, false);

  return async (result) => {
    try {
      return { ...result, saved: await retryWrite(() => worktree.save(task, wasCutOff(result))) };
    } catch (error) {
      return signal.aborted ? { kind: "interrupted" } : { ...result, violation: explain(error) };
    }
  };
}

function wasCutOff(result: JobResult): boolean {
  if (result.kind === "script") return result.end.kind !== "exited";
  return result.kind !== "turn" || result.turn.kind !== "answered";
}

/** With the step's variables and confinement. Throws unless it succeeds. */
async function runAsStep(
  deps: WorkerDeps,
  job: PlacedJob,
  name: string,
  body: string,
  context: StepContext,
): Promise<void> {
  const script = { name, body };
  Deno.mkdirSync(job.taskFolder, { recursive: true, mode: 0o700 });
  const reserved = await deps.supervisor.reserve();
  const { slot, scratchDir, cleanUpAfter } = await sandboxFor(
    deps,
    { ...job, work: { kind: "script", script } },
    reserved,
  ).catch((error: unknown) => {
    reserved.release();
    throw error;
  });
  const result = await cleanUpAfter(
    runScript(slot, script, { ...context, scratchDir, onOutput() {} })
      .then((ran) => ({ kind: "script", tags: { tags: [] }, ...ran })),
  );
  if (result.violation) throw new Error(`${name} failed: ${result.violation}`);
  if (result.kind !== "script") return;
  const { end, stderrTail, stdoutTail } = result;
  if (end.kind === "exited" && end.code === 0) return;
  const how = end.kind === "exited"
    ? `failed with exit code ${end.code}`
    : end.kind.replace("_", " ");
  const said = end.kind === "not_started" ? end.reason : failureReason(stderrTail, stdoutTail);
  throw new Error(`${name} ${how}${said && `: ${said}`}`);
}
