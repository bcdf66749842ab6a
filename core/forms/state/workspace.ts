// A state run's workspace: which worktree each agent works in, and the checkpoints that they keep.
//
// A worktree belongs to the main agent, or to a child that was forked with one of its own. Other
// agents share their parent's. Each agent keeps the checkpoint that its last step left, and a
// worktree's owner also keeps the newest that anyone has taken there.

import { join, relative, resolve } from "node:path";
import { z } from "zod";
import { isInside } from "../../base/files.ts";
import { sha256 } from "../../base/ids.ts";
import type { Moves } from "../../base/moved_paths.ts";
import { type Pool, worktreesDirOf } from "../../base/pool.ts";
import type { Store } from "../../store/store.ts";
import type { JobWorkspace } from "../../worker/work_source.ts";
import type { CheckpointRef } from "../../worker/workspace/checkpoints.ts";
import { fetchBaseBranch } from "../../worker/workspace/fetch.ts";
import { inspectRepository } from "../../worker/workspace/git.ts";
import type { SavedFiles, WorktreeSpec } from "../../worker/workspace/worktree.ts";
import { type Agent, loadAgent, loadAgents, MAIN_AGENT, saveAgent } from "./agent.ts";
import { pinnedScope } from "./pins.ts";
import type { Manifest } from "./scopes/scope.ts";
import { loadSettings, type Settings, Workspace } from "./settings.ts";
import { convertWorkspace } from "./stored_paths.ts";

const MAX_NAME_PART_CHARS = 60;

export interface WorkspaceRequest {
  manifest: Manifest;
  /** Where the run would work without a workspace. */
  launchDir: string;
  /** Unset leaves it to the manifest. */
  worktree?: boolean;
  /** Set if a person chose it, and so may have used it before. */
  runId?: string;
}

/** Unset if the run is to have none. Throws if it cannot have one, and makes nothing. */
export async function prepareWorkspace(
  pool: Pick<Pool, "homeDir">,
  env: Record<string, string>,
  { manifest, launchDir, worktree, runId }: WorkspaceRequest,
): Promise<Workspace | undefined> {
  if (!(worktree ?? manifest.workspace)) return undefined;
  const worktreesDir = worktreesDirOf(pool);
  const wanted = runId === undefined ? undefined : placeOf({ worktreesDir }, runId, MAIN_AGENT);
  const base = manifest.workspace?.base ?? "HEAD";
  if (base !== "HEAD") await fetchBaseBranch(env, launchDir, base);
  return { ...await inspectRepository(env, launchDir, base, wanted), worktreesDir };
}

/** Throws what a start would, if a fork with that id cannot have its worktree and branch. */
export async function checkForkWorkspace(
  env: Record<string, string>,
  workspace: Workspace,
  runId: string,
): Promise<void> {
  const { repository, base } = workspace;
  await inspectRepository(env, repository, base, placeOf(workspace, runId, MAIN_AGENT));
}

/** A child run starts inside a command, so its workspace is prepared when its root starts. */
export function pinChildWorkspace(
  store: Store,
  rootId: string,
  location: string,
  workspace: Workspace,
): void {
  const { toStored } = store.paths;
  const value = {
    ...childWorkspaces(store, rootId),
    [toStored(location)]: convertWorkspace(workspace, toStored),
  };
  store.runValues.set.run({ runId: rootId, name: "child_workspaces", value });
}

export function childWorkspace(
  store: Store,
  rootId: string,
  location: string,
): Workspace | undefined {
  const stored = childWorkspaces(store, rootId)[store.paths.toStored(location)];
  return stored && convertWorkspace(stored, store.paths.toAbsolute);
}

function childWorkspaces(store: Store, runId: string): Record<string, Workspace> {
  return z.record(z.string(), Workspace).default({})
    .parse(store.runValues.byName.get({ runId, name: "child_workspaces" })?.value);
}

/** The branch and the folder of the worktree that `ownerId` has. */
export function placeOf(
  { worktreesDir }: Pick<Workspace, "worktreesDir">,
  runId: string,
  ownerId: string,
): { branch: string; dir: string } {
  const name = [runId, ...ownerId === MAIN_AGENT ? [] : [ownerId]].map(namePartOf).join(".");
  return { branch: `ray/${name}`, dir: join(worktreesDir, name) };
}

/** Fit for a branch and for a folder, and distinct even where file names ignore case. */
function namePartOf(id: string): string {
  const plain = id.toLowerCase().replace(/^-|[^a-z0-9_-]/g, "_").slice(0, MAX_NAME_PART_CHARS);
  return plain === id ? id : `${plain}-${sha256(id).slice(0, 8)}`;
}

/** Where an agent starts in the worktree that `ownerId` has. */
export function workDirOf(workspace: Workspace, runId: string, ownerId: string): string {
  return resolve(placeOf(workspace, runId, ownerId).dir, workspace.subfolder);
}

export function ownerOf({ workspace }: Agent): string {
  return workspace?.owner ?? MAIN_AGENT;
}

export function branchOf(workspace: Workspace, runId: string, agent: Agent): string {
  return placeOf(workspace, runId, ownerOf(agent)).branch;
}

/** When a run goes on, or a fork begins, the branches of its ended agents may be made again too. */
export function reclaimWorktrees(store: Store, runId: string): void {
  if (!loadSettings(store, runId).workspace) return;
  for (const agent of loadAgents(store, runId)) {
    if (ownerOf(agent) === agent.id) store.worktrees.use.run({ runId, agentId: agent.id });
  }
}

export function worktreeOf(workspace: Workspace, runId: string, owner: Agent): WorktreeSpec {
  const { repository, subfolder, base } = workspace;
  const { checkpoint } = owner.workspace ?? {};
  return { repository, subfolder, base, ...placeOf(workspace, runId, owner.id), checkpoint };
}

/** Unset in a run that has no workspace. */
export function workspaceForJob(
  store: Store,
  runId: string,
  { workspace, origin }: Settings,
  agent: Agent,
): JobWorkspace | undefined {
  if (!workspace) return undefined;
  const owner = ownerOf(agent) === agent.id ? agent : loadAgent(store, runId, ownerOf(agent));
  return {
    ...worktreeOf(workspace, runId, owner),
    arrival: store.worktrees.byOwner.get({ runId, agentId: owner.id })?.arrival,
    // From the pin, so that a retry takes up a fix.
    setup: pinnedScope(store, runId, origin)?.manifest.workspace?.setup,
    taskCommit: agent.workspace?.taskCommit,
    joined: agent.counts.joins > 0 ? endedBranches(store, runId, workspace) : [],
  };
}

function endedBranches(store: Store, runId: string, workspace: Workspace): JobWorkspace["joined"] {
  return store.worktrees.ofRun.all({ runId }).flatMap(({ agentId, arrival }) => {
    const owner = loadAgent(store, runId, agentId);
    const { branch, checkpoint } = worktreeOf(workspace, runId, owner);
    return owner.status === "ended" && checkpoint ? { branch, checkpoint, arrival } : [];
  });
}

/** What prompts are told of the workspace. Scripts get the same as RAY_BRANCH and so on. */
export function workspaceVariables(
  runId: string,
  { workspace }: Settings,
  agent: Agent,
): [string, string][] {
  if (!workspace) return [];
  const branch = branchOf(workspace, runId, agent);
  return [["branch", branch], ["base", workspace.base], ["repository", workspace.repository]];
}

/** The agent with the files that its step left. If another owns the worktree, that one is saved. */
export function withSavedFiles(
  store: Store,
  runId: string,
  agent: Agent,
  { checkpoint, taskCommit }: SavedFiles,
): Agent {
  if (ownerOf(agent) !== agent.id) {
    saveAgent(store, runId, withCheckpoint(loadAgent(store, runId, ownerOf(agent)), checkpoint));
  }
  return withCheckpoint({ ...agent, workspace: { ...agent.workspace, taskCommit } }, checkpoint);
}

/** Steps that share a worktree may report out of order, so an older checkpoint changes nothing. */
export function withCheckpoint(agent: Agent, checkpoint: CheckpointRef | undefined): Agent {
  const isNewer = checkpoint && checkpoint.sequence > (agent.workspace?.checkpoint?.sequence ?? 0);
  return isNewer ? { ...agent, workspace: { ...agent.workspace, checkpoint } } : agent;
}

/** A new child agent, in its parent's worktree or in one of its own that starts as a copy. */
export function inWorkspace(
  child: Agent,
  parent: Agent,
  isOwn: boolean | undefined,
  { workspace }: Settings,
  runId: string,
): Agent {
  if (!workspace) return child;
  const { checkpoint } = parent.workspace ?? {};
  const owner = isOwn ? child.id : ownerOf(parent);
  const [from, to] = [ownerOf(parent), owner].map((id) => placeOf(workspace, runId, id).dir);
  const { cwd } = child.location;
  return {
    ...child,
    location: {
      ...child.location,
      cwd: isInside(cwd, from!) ? join(to!, relative(from!, cwd)) : cwd,
    },
    workspace: { owner, checkpoint, startCommit: isOwn ? checkpoint?.head : undefined },
  };
}

/**
 * For a fork, which starts from copies of another run's agents and blob references. With these
 * settings and agents, and `moves` applied to them, it builds worktrees and branches of its own
 * from their checkpoints.
 */
export function withOwnWorktrees(
  settings: Settings,
  agents: Agent[],
  { fromRunId, runId }: { fromRunId: string; runId: string },
): { settings: Settings; agents: Agent[]; moves: Moves } {
  const { workspace } = settings;
  if (!workspace) return { settings, agents, moves: [] };
  const copies = new Map(agents.map((agent) => [agent.id, agent]));
  for (const agent of agents) {
    const owner = copies.get(ownerOf(agent))!;
    copies.set(owner.id, withCheckpoint(owner, agent.workspace?.checkpoint));
  }
  // A child's names begin with the main agent's, so these move them too.
  const [from, to] = [fromRunId, runId].map((id) => placeOf(workspace, id, MAIN_AGENT));
  const moves: Moves = [[from!.dir, to!.dir], [from!.branch, to!.branch]];
  const launchDir = workDirOf(workspace, runId, MAIN_AGENT);
  return { settings: { ...settings, launchDir }, agents: [...copies.values()], moves };
}
