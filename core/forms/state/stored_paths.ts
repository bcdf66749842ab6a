// Which fields of a state run hold paths. They are converted as they enter and leave the store.

import type { Agent, AgentAsk, Location } from "./agent.ts";
import type { Scope } from "./scopes/scope.ts";
import type { Settings, Workspace } from "./settings.ts";

/** `store.paths.toStored` or `store.paths.toAbsolute`. */
type Convert = (path: string) => string;

/** A conversation's `cwd` is left alone: it is where the agent's CLI last saw it. */
export function convertLocation(location: Location, convert: Convert): Location {
  return {
    ...location,
    scope: convert(location.scope),
    cwd: convert(location.cwd),
    taskFolder: convert(location.taskFolder),
  };
}

function convertAsk(ask: AgentAsk, convert: Convert): AgentAsk {
  return { ...ask, folder: convert(ask.folder) };
}

export function convertAgent(agent: Agent, convert: Convert): Agent {
  const { location, ask } = agent;
  return {
    ...agent,
    location: convertLocation(location, convert),
    ask: ask && convertAsk(ask, convert),
  };
}

export function convertSettings(settings: Settings, convert: Convert): Settings {
  const { origin, launchDir, taskFolderPattern, debugDir, sandbox, workspace } = settings;
  return {
    ...settings,
    origin: convert(origin),
    launchDir: convert(launchDir),
    workspace: workspace && convertWorkspace(workspace, convert),
    taskFolderPattern: convert(taskFolderPattern),
    debugDir: debugDir && convert(debugDir),
    sandbox: sandbox &&
      { ...sandbox, read: sandbox.read.map(convert), write: sandbox.write.map(convert) },
  };
}

export function convertWorkspace(workspace: Workspace, convert: Convert): Workspace {
  const { repository, worktreesDir } = workspace;
  return { ...workspace, repository: convert(repository), worktreesDir: convert(worktreesDir) };
}

export function convertScope(scope: Scope, convert: Convert): Scope {
  const states = Object.entries(scope.states).map(([name, state]) => [
    name,
    state.type === "script" && state.path ? { ...state, path: convert(state.path) } : state,
  ]);
  return { ...scope, location: convert(scope.location), states: Object.fromEntries(states) };
}
