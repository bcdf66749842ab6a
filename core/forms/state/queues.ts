// Which machine a state runs on, and how its job names the folders that it works with.

import { join, relative } from "node:path";
import { LOCAL_QUEUE } from "../../../protocol/requests/workers.ts";
import { isInside } from "../../base/files.ts";
import type { Tx } from "../../engine/engine.ts";
import type { NewAttempt } from "../../store/attempts.ts";
import type { Store } from "../../store/store.ts";
import { markOf, type Paths, type Place } from "../../worker/places.ts";
import type { JobWorkspace } from "../../worker/work_source.ts";
import { type Agent, MAIN_AGENT } from "./agent.ts";
import { render } from "./language/template.ts";
import { pinnedScope, stateIn } from "./pins.ts";
import type { Scope } from "./scopes/scope.ts";
import { loadSettings, saveSettings, type Settings } from "./settings.ts";
import { ownerOf } from "./workspace.ts";

const MAX_NAMED_TASK_FOLDERS = 1000;

/**
 * Unset is the daemon. A workflow that was entered from a worker never runs there, since that
 * worker could have written it.
 */
function queueOf(
  scope: Scope,
  location: { state: string; queue?: string },
): string | undefined {
  const named = stateIn(scope, location.state)?.queue ?? scope.manifest.queue ?? LOCAL_QUEUE;
  return named === LOCAL_QUEUE ? location.queue : named;
}

/** Where the agent's state is to run. A run of the command line has no workers, and does all itself. */
export function routeOf(
  { store, onlyRunId }: Tx,
  runId: string,
  agent: Agent,
  scope: Scope | undefined = pinnedScope(store, runId, agent.location.scope),
): Pick<NewAttempt, "queue" | "filesOwner"> {
  if (onlyRunId !== undefined || !scope) return {};
  const { location } = agent;
  const queue = queueOf(scope, location);
  if (queue === undefined) return { filesOwner: agent.workspace && ownerOf(agent) };
  const settings = loadSettings(store, runId);
  if (!settings.storesTaskFolders) {
    saveSettings(store, runId, { ...settings, storesTaskFolders: true });
  }
  return { queue, filesOwner: ownerOf(agent) };
}

export interface JobFolders {
  paths: Paths;
  /** The owners of its task folders: the agent's own, and then those that its inputs name. */
  tasks: string[];
}

/** `workDir` is the daemon's, which a worker's own folder stands for. */
export function foldersOf(
  store: Store,
  runId: string,
  settings: Settings,
  agent: Agent,
  step: { workspace?: JobWorkspace; workDir?: string },
): JobFolders {
  const { workspace, workDir } = step;
  const { launchDir } = settings;
  const tasks = taskFoldersOf(store, runId, settings, agent);
  return {
    tasks: [...tasks.keys()],
    paths: {
      ...workspace && { worktree: workspace.dir },
      ...Object.fromEntries([...tasks].map(([owner, path]) => [`task ${owner}`, path])),
      ...workspace
        ? { repository: workspace.repository }
        : { folder: workDir && isInside(launchDir, workDir) ? workDir : launchDir },
    },
  };
}

/** A folder that is in none of the places is one that a tag has named, and stays as it is. */
export function placeOfFolder(path: string, { workflow: _, ...paths }: Paths): string {
  const [place, root] = Object.entries(paths).find(([, root]) => isInside(path, root!)) ?? [];
  return root === undefined ? path : join(markOf(place as Place), relative(root, path));
}

/** By owner: an agent's id, with a number if it has begun a new task. */
function taskFoldersOf(
  store: Store,
  runId: string,
  { taskFolderPattern, storesTaskFolders }: Settings,
  { location: { taskFolder }, inputs }: Agent,
): Map<string, string> {
  if (!storesTaskFolders) return new Map([[MAIN_AGENT, taskFolder]]);
  const own = ownerOfTaskFolder(runId, taskFolderPattern, taskFolder);
  const folders = new Map([[own, taskFolder]]);
  const named = new RegExp(
    pathPattern(runId, taskFolderPattern, String.raw`[\p{L}\p{N}_-]+`),
    "gu",
  );
  for (const text of [inputs.input ?? "", ...Object.values(inputs.attributes ?? {})]) {
    for (const [path, owner = own] of text.matchAll(named)) {
      if (folders.has(owner) || folders.size > MAX_NAMED_TASK_FOLDERS) continue;
      const isAgent = (agentId: string) => store.agents.byId.get({ runId, agentId });
      if (isAgent(owner) || isAgent(owner.replace(/_task\d+$/, ""))) folders.set(owner, path);
    }
  }
  return folders;
}

export function ownerOfTaskFolder(runId: string, taskFolderPattern: string, dir: string): string {
  return new RegExp(`^${pathPattern(runId, taskFolderPattern, ".+")}$`).exec(dir)?.[1] ??
    MAIN_AGENT;
}

/** A regular expression for the run's task folders, with the owner's `id` as a group. */
function pathPattern(runId: string, taskFolderPattern: string, id: string): string {
  const names = new Map([["workflow_id", runId], ["agent_id", "\0"]]);
  return render(taskFolderPattern, names).split("\0").map((part) => RegExp.escape(part))
    .join(`(${id})`);
}
