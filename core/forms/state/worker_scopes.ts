// Which workflows and files a tag may name when it comes from another machine.

import { dirname, relative, sep } from "node:path";
import { isInside, realPathOf } from "../../base/files.ts";
import type { Location } from "./agent.ts";
import { ENTRY_NAMES, type Scope, stateNames, statesCalled } from "./scopes/scope.ts";

export interface TagOrigin {
  from: Location;
  /** The run's own workflow, and the others that the daemon serves. */
  origin: string;
  served: string[];
}

/** Why a worker's step may not have the run pin these scopes, if it may not. */
export function refusalOfScopes(entered: Scope[], context: TagOrigin): string | undefined {
  const closed = entered.find((scope) => !isOpenToWorkers(scope, context));
  return closed &&
    `it ran on a worker, which may not be sent what its tag names in ${closed.location}. ` +
      "Name a workflow that the daemon serves, or one beside this one, and no hidden file";
}

/** A tag can have any file read as a prompt, and so sent to the worker: the daemon's keys, say. */
function isOpenToWorkers(scope: Scope, { from, origin, served }: TagOrigin): boolean {
  const { location, kind } = scope;
  if (kind === "url") return true;
  if (stateNames(scope).some((name) => name.startsWith("."))) return false;
  if (location === from.scope || served.includes(location)) return true;
  const isWorkflow = scope.hasManifest ||
    ENTRY_NAMES.some((name) => statesCalled(scope, name).length > 0);
  const real = realPathOf(location);
  // The parts of a path that leads out begin with a dot too.
  const parts = relative(realPathOf(dirname(origin)), real).split(sep);
  return isWorkflow && !parts.some((part) => part.startsWith(".")) &&
    !isInside(real, realPathOf(from.taskFolder));
}
