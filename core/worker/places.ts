// A job names its folders, and each machine says where it keeps them.
//
// In a job, a path begins with a place's name between two Unicode noncharacters, which are set aside
// for a program's own use. That holds inside a prompt, an input or a variable too.

import { resolve } from "node:path";
import { type Moves, withMovedPaths } from "../base/moved_paths.ts";
import type { Job, PlacedJob, Site, TurnWork } from "./work_source.ts";

/** `folder` is where a run with no workspace works, and `workflow` holds the step's script. */
export type Place = "folder" | "repository" | "worktree" | "workflow" | `task ${string}`;
export type Paths = Partial<Record<Place, string>>;

const MARKED = /\uFDD0([^\uFDD0\uFDD1]*)\uFDD1/g;

export function markOf(place: Place): string {
  return `\uFDD0${place}\uFDD1`;
}

/**
 * From this machine's paths to their places, for the folders whose files follow the agent. Any other
 * may be as short as `/app`, which a text can hold with another meaning.
 */
export function movesToPlaces(paths: Paths): Moves {
  return Object.entries(paths)
    .filter(([place]) => place === "worktree" || place.startsWith("task "))
    .map(([place, path]): Moves[number] => [path!, markOf(place as Place)])
    .sort(([a], [b]) => b.length - a.length);
}

export function movesToPaths(paths: Paths): Moves {
  return Object.entries(paths).map(([place, path]) => [markOf(place as Place), path!]);
}

export function withPlaces(text: string, paths: Paths): string {
  return withMovedPaths(text, movesToPlaces(paths).filter(([path]) => text.includes(path)));
}

function withPaths(text: string, paths: Paths): string {
  return text.replace(
    MARKED,
    (mark, place: Place) => Object.hasOwn(paths, place) ? paths[place]! : mark,
  );
}

/** The job as this machine runs it. */
export function placeJob(job: Job, { paths, debugFile, confinement }: Site): PlacedJob {
  const text = (marked: string) => withPaths(marked, paths);
  const path = (marked: string) => resolve(text(marked));
  const { work, workspace } = job;
  const variables = Object.entries(job.variables).map(([name, value]) => [name, text(value)]);
  return {
    ...job,
    cwd: path(job.cwd),
    taskFolder: path(job.taskFolder),
    variables: Object.fromEntries(variables),
    debugFile,
    confinement: confinement && { ...confinement, launchDir: path(job.launchDir) },
    workspace: workspace &&
      { ...workspace, repository: path(workspace.repository), dir: path(workspace.dir) },
    work: work.kind === "script"
      ? {
        ...work,
        script: { ...work.script, path: work.script.path && path(work.script.path) },
        input: work.input && text(work.input),
      }
      : work.kind === "turn"
      ? { ...work, ...placePrompt(work, text) }
      : work,
  };
}

/** A path is not as long as its place's name, so the ranges move too. */
function placePrompt(
  { prompt: marked, substituted = [] }: TurnWork,
  text: (marked: string) => string,
): Pick<TurnWork, "prompt" | "substituted"> {
  let prompt = "";
  let done = 0;
  const upTo = (end: number) => {
    prompt += text(marked.slice(done, end));
    done = end;
    return prompt.length;
  };
  const ranges = substituted.map(({ from, to }) => ({ from: upTo(from), to: upTo(to) }));
  upTo(marked.length);
  return { prompt, substituted: ranges };
}
