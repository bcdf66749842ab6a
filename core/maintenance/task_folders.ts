// Which folders a state run's agents worked in, and which of them are that run's alone.

import { dirname, sep } from "node:path";
import type { StoredFiles, StoredTaskFolder } from "../engine/form.ts";

const RUN = "{{workflow_id}}";
const AGENT = "{{agent_id}}";
const PLACEHOLDER = /\{\{(workflow|agent)_id\}\}/g;

type Owner = { id: string; counts: { tasks: number } };

export interface TaskFolders {
  /** The part of the pattern that the operator wrote out. All the folders are at or under it. */
  baseDir: string;
  folders: string[];
  /** True if the pattern does not name the run, so that other runs work there too. */
  areShared: boolean;
}

/** `agents` is called only if each agent has a separate top-level folder. */
export function taskFoldersOf(
  runId: string,
  pattern: string,
  agents: () => Owner[],
): TaskFolders {
  const parts = pattern.split(sep);
  const runAt = parts.findIndex((part) => part.includes(RUN));
  const outermost = runAt < 0 ? pattern : parts.slice(0, runAt + 1).join(sep);
  const owners = outermost.includes(AGENT) ? agents().flatMap(ownersOf) : [""];
  return {
    baseDir: baseDirOf(pattern),
    folders: owners.map((owner) => filledIn(outermost, runId, owner)),
    areShared: runAt < 0,
  };
}

/** Each task folder of the run, if the store keeps them. */
export function storedFoldersOf(runId: string, files: StoredFiles): StoredTaskFolder[] {
  const dirs = files.agents().flatMap(ownersOf)
    .map((owner) => filledIn(files.taskFolderPattern, runId, owner));
  return [...new Set(dirs)].flatMap((dir) => files.storedFolder(dir) ?? []);
}

function filledIn(pattern: string, runId: string, owner: string): string {
  return pattern.replace(PLACEHOLDER, (written) => written === RUN ? runId : owner);
}

export function baseDirOf(pattern: string): string {
  const placeholderAt = pattern.search(PLACEHOLDER);
  return placeholderAt < 0 ? pattern : dirname(`${pattern.slice(0, placeholderAt)}x`);
}

/** An agent has a folder of its own, and one more for each new task that it began. */
function ownersOf({ id, counts }: Owner): string[] {
  return [id, ...Array.from({ length: counts.tasks }, (_, index) => `${id}_task${index + 1}`)];
}
