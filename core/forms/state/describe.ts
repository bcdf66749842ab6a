// A state run as people see it, and what it keeps outside the store.

import type { AgentSummary, Drawing, WaysOn } from "../../../protocol/replies/console.ts";
import { yieldToEventLoop } from "../../base/event_loop.ts";
import { parseWho } from "../../engine/asks/who.ts";
import type { RunDescription, StoredFiles } from "../../engine/form.ts";
import { getRun } from "../../engine/runs.ts";
import {
  CALLED,
  graphNodeOf,
  ROWS_PER_SLICE,
  type Tally,
  tallyFor,
  visitAttempts,
} from "../../engine/tally.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { launchVariables } from "../../worker/environment.ts";
import {
  agentOf,
  conversationOf,
  currentKeyOf,
  loadAgents,
  MAIN_AGENT,
  stateAtKey,
  stepKeyOf,
} from "./agent.ts";
import { graphOf } from "./analysis/graph.ts";
import { writtenTags } from "./analysis/tags.ts";
import { checkpointRange, diffVersion } from "./checkpoint_range.ts";
import { waysOnFrom } from "./interpreter/bypass.ts";
import { pinnedScope, pinnedScopes } from "./pins.ts";
import { ownerOfTaskFolder } from "./queues.ts";
import type { Scope } from "./scopes/scope.ts";
import { loadSettings } from "./settings.ts";
import { ownerOf, worktreeOf } from "./workspace.ts";
import { listWorktrees, removeWorktrees } from "./worktree_closer.ts";

export function describeStateRun(store: Store, runId: string): RunDescription {
  const agent = (agentId?: string) => {
    const row = agentId === undefined ? undefined : store.agents.byId.get({ runId, agentId });
    return row && summaryOf(store, row);
  };
  return {
    hasProcesses: true,
    hasVersions: false,
    hasCauses: false,
    isLogged: true,
    agents: (limit) =>
      store.views.someAgents.all({ runId, limit }).map((row) => summaryOf(store, row)),
    agent,
    currentChildren: () => [],
    pausedAgent: () => agent(store.agents.anyWithStatus.get({ runId, status: "paused" })?.id),
    step: stateAtKey,
    waysOn: (stepKey) => waysOn(store, getRun(store, runId), stepKey),
    declaredWho: () => pinnedScopes(store, runId).flatMap(declaredWho),
    graph: () => drawStateRun(store, getRun(store, runId)),
    cause: () => undefined,
    secrets: (env) => Object.values(launchVariables(loadSettings(store, runId), env)),
    pinnedCopies: () => pinnedScopes(store, runId),
    files: () => filesOf(store, runId),
    workspaces: () => listWorktrees(store, runId),
    diffVersion: () => diffVersion(store, runId),
    checkpointRange: (query) => checkpointRange(store, runId, query),
  };
}

function summaryOf(store: Store, row: { body: object }): AgentSummary {
  const agent = agentOf(store, row);
  const { id, status, location: { state }, error } = agent;
  return {
    id,
    status,
    state,
    step_key: stepKeyOf(agent),
    error,
    session_id: conversationOf(agent)?.id,
  };
}

function waysOn(store: Store, run: Run, stepKey: string): WaysOn | undefined {
  const { agentId = "" } = stateAtKey(stepKey);
  const row = store.agents.byId.get({ runId: run.id, agentId });
  const agent = row && agentOf(store, row);
  if (!agent || agent.status === "ended" || currentKeyOf(agent) !== stepKey) return undefined;
  const isStopped = run.status !== "running" || (agent.status === "paused" && !run.ending);
  return isStopped ? waysOnFrom(store, run.id, agent) : undefined;
}

function declaredWho({ states }: Scope): string[][] {
  return Object.values(states).flatMap(writtenTags).flatMap(({ tag, attributes }) => {
    const who = attributes.get("who");
    return tag === "ask" && who !== undefined ? [parseWho(who) ?? []] : [];
  });
}

function filesOf(store: Store, runId: string): StoredFiles {
  const { debugDir, taskFolderPattern, storesTaskFolders, workspace } = loadSettings(store, runId);
  const agents = () => loadAgents(store, runId);
  const journalled = (field: string, ...kinds: string[]) =>
    store.upkeep.journalled.all({ runId, field, kinds }).flatMap(({ text }) => text || []);
  return {
    debugDir,
    taskFolderPattern,
    storedFolder: (dir) =>
      storesTaskFolders
        ? { runId, owner: ownerOfTaskFolder(runId, taskFolderPattern, dir), dir }
        : undefined,
    agents,
    worktrees: () =>
      workspace
        ? agents().filter((agent) => ownerOf(agent) === agent.id).map((owner) =>
          worktreeOf(workspace, runId, owner)
        )
        : [],
    removeWorktrees: (options) => removeWorktrees(store, runId, options),
    askIds: () => journalled("ask_id", "agent_ask_started"),
    conversationIds: () =>
      journalled("session_id", "state_completed", "claude_invocation_started")
        .concat(agents().flatMap((agent) => conversationOf(agent)?.id ?? [])),
  };
}

export function drawScope(scope: Scope): Drawing {
  const { entry, nodes, edges } = graphOf(scope);
  return {
    entry,
    nodes,
    edges: edges.map(({ from, to, label, dashed }) => ({ from, to, label, dashed })),
  };
}

async function drawStateRun(store: Store, run: Run): Promise<Drawing> {
  const scope = pinnedScope(store, run.id, loadSettings(store, run.id).origin);
  const drawing = scope ? drawScope(scope) : { nodes: [], edges: [] };
  const { tallies, moves } = await traceAgents(store, run);
  // A locator that a script computes is known only from the run.
  const drawn = new Set(drawing.nodes.map(({ id }) => id));
  const found = [...tallies.keys()].filter((id) => id.startsWith(CALLED) && !drawn.has(id))
    .map((id) => ({ id, name: id.slice(CALLED.length), kind: "workflow" }));
  // A child agent's attempts show where it began, but not which state forked it.
  const forks = new Set(
    drawing.edges.filter(({ label }) => /^(finally|fork(?! next))/.test(label))
      .map(({ from, to }) => moveKey(from, to)),
  );
  const timesMade = (from: string, to: string) => moves.get(moveKey(from, to)) ?? 0;
  const timesTaken = ({ from, to }: Drawing["edges"][number]) =>
    timesMade(from, to.startsWith("end/") ? "" : to) +
    (forks.has(moveKey(from, to)) ? timesMade("", to) : 0);
  return {
    ...drawing,
    nodes: [...drawing.nodes, ...found].map((node) => ({
      ...node,
      ...tallies.get(node.id)?.totals(),
    })),
    edges: drawing.edges.map((edge) => ({ ...edge, taken: timesTaken(edge) })),
  };
}

/** Counts the agents' moves between nodes. The node "" stands for an agent's start and end. */
async function traceAgents(
  store: Store,
  run: Run,
): Promise<{ tallies: Map<string, Tally>; moves: Map<string, number> }> {
  const tallies = new Map<string, Tally>();
  const moves = new Map<string, number>();
  const lastNodes = new Map<string, string>();
  const countMove = (from: string, to: string) =>
    moves.set(moveKey(from, to), (moves.get(moveKey(from, to)) ?? 0) + 1);
  await visitAttempts(store, run.id, (attempt) => {
    const { stepKey, kind, agentId = MAIN_AGENT } = attempt;
    const from = lastNodes.get(agentId) ?? "";
    // An ask or a wait is no visit of its own, and shows on its state only if it failed the run.
    if (kind === "wait") {
      if (stepKey === run.failedStepKey) tallies.get(from)?.noteFailedStep();
      return;
    }
    const node = graphNodeOf(attempt);
    tallyFor(tallies, node, run).add(attempt);
    if (attempt.attempt === 0) countMove(from, node);
    lastNodes.set(agentId, node);
  });
  let seen = 0;
  for (const [agentId, node] of lastNodes) {
    const agent = store.views.agentStatus.get({ runId: run.id, agentId });
    if (agent?.status === "ended") countMove(node, "");
    if (++seen % ROWS_PER_SLICE === 0) await yieldToEventLoop();
  }
  return { tallies, moves };
}

function moveKey(from: string, to: string): string {
  return `${from}\0${to}`;
}
