// Forking a state run: a new run whose agents are where the original's were at one step.

import { sep } from "node:path";
import { RaylineError } from "../../base/errors.ts";
import type { Random } from "../../base/ids.ts";
import { textOf } from "../../base/json.ts";
import { type Moves, withMovedPaths } from "../../base/moved_paths.ts";
import { askFolderOf } from "../../engine/asks/folder.ts";
import {
  type ForkRequest,
  type PreparedFork,
  saveCheckpoint,
  takesNoInput,
} from "../../engine/checkpoints.ts";
import type { Tx } from "../../engine/engine.ts";
import { createRun, runValue } from "../../engine/runs.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { CLEANUP_AGENT, currentKeyOf, type Location, saveAgent } from "./agent.ts";
import { agentsAt, checkpointNamed, checkpointOfFork, type PastAgent } from "./checkpoints.ts";
import { recordEvent } from "./events.ts";
import { resumeAgents } from "./interpreter/resume.ts";
import { pinScope, reloadScopes } from "./pins.ts";
import type { ScopeSource } from "./scopes/load.ts";
import { saveSettings, type Settings } from "./settings.ts";
import { convertLocation } from "./stored_paths.ts";
import { withOwnWorktrees } from "./workspace.ts";

const MAX_NAMED_AGENTS = 10;
const ROWS_PER_COPY = 100;

/** The new run's id, and its settings. */
export interface ForkTarget {
  runId: string;
  settings: Settings;
}

export async function prepareFork(
  store: Store,
  original: Run,
  request: ForkRequest,
  target: ForkTarget,
  source: ScopeSource,
): Promise<PreparedFork> {
  const at = checkpointNamed(store, original, request.at);
  const stepKey = at.stepKey!;
  if (at.agentId?.startsWith(CLEANUP_AGENT)) {
    throw new RaylineError({
      code: "bad_request",
      message: `Step "${stepKey}" is part of a clean-up, where no run can begin`,
      hint: "Fork at an earlier step",
      details: { field: "at" },
    });
  }
  const { runId } = target;
  const past = await agentsAt(store, at);
  const { settings, ...own } = withOwnWorktrees(target.settings, past.map(({ agent }) => agent), {
    fromRunId: original.id,
    runId,
  });
  const before = past.map((one, index) => ({ ...one, agent: own.agents[index]! }));
  const taskMoves = taskFolderMoves(before, settings.taskFolderPattern, original.id, runId);
  const moves = [...taskMoves, ...own.moves];
  const agents = withMovedPaths(before, moves);
  const live = agents.filter(({ agent }) => agent.status !== "ended");
  const chosen = agents.find(({ agent }) => agent.id === at.agentId)!;
  if (request.input !== undefined) {
    if (chosen.agent.status !== "working") throw takesNoInput(stepKey);
    chosen.agent.inputs.input = textOf(request.input);
  }
  if (request.isFresh) chosen.agent.location.history = { kind: "fresh" };
  const locations = live.flatMap(locationsOf);
  const { scopes, warnings } = await reloadScopes(store, original.id, source, locations);
  const seqOf = new Map(agents.map(({ agent, seq }) => [agent.id, seq]));
  const folders = (settings.workspace ? unsavedFolders(before) : taskMoves.map(([from]) => from))
    .map((from) => ({ from, to: withMovedPaths(from, taskMoves) }))
    .filter(({ from, to }) => from !== to);
  const snapshots: Destination["snapshots"] = [];
  const destination = { fromRunId: original.id, runId, moves, snapshots };
  const rows = agents.flatMap((past) => rowsOf(store, past, destination));

  return {
    stepKey,
    notes: [
      ...otherAgentsNote(live.filter((one) => one !== chosen)),
      ...live.flatMap((one) => lostConversationNote(store, original.id, one)),
      ...settings.workspace ? [] : [filesNote()],
      ...warnings,
    ],
    children: [],
    files: { forkId: runId, folders, seq: at.seq },
    copies: Array.from({ length: Math.ceil(rows.length / ROWS_PER_COPY) }, (_, index) => (tx) => {
      for (const write of rows.slice(index * ROWS_PER_COPY, (index + 1) * ROWS_PER_COPY)) write(tx);
    }),
    repeats: ({ agentId = "", lastSeq = Infinity }) => lastSeq >= (seqOf.get(agentId) ?? 0),
    start(tx, { lineage, limits }) {
      const { definitionId, definitionVersion, configuredCostUsd, form } = original;
      const { manifest } = scopes.find(({ location }) => location === settings.origin)!;
      const workflow = { form, definitionId, definitionVersion, titleTemplate: manifest.title };
      const fields = { id: runId, ...workflow, configuredCostUsd, ...limits };
      const run = createRun(tx, fields, lineage, runValue(store, original.id, "input"));
      saveSettings(store, runId, {
        ...settings,
        backend: manifest.backend?.name,
        manifestEnvironment: settings.isServed ? manifest.environment : undefined,
      });
      for (const scope of scopes) pinScope(store, runId, scope);
      for (const snapshot of snapshots) store.conversations.addSnapshot.run(snapshot);
      recordEvent(tx, runId, {
        kind: "workflow_started",
        workflow_id: runId,
        scope_dir: settings.origin,
        debug_dir: settings.debugDir ?? "",
      });
      resumeAgents(tx, runId, { unknownOutcome: "hold" });
      return run;
    },
  };
}

function locationsOf({ agent, frames }: PastAgent): Location[] {
  return [agent.location, ...frames];
}

/** What no worktree's checkpoint restores: the task folders that no agent is in, and uploads. */
function unsavedFolders(agents: PastAgent[]): string[] {
  const folders = new Set(agents.flatMap(locationsOf).map(({ taskFolder }) => taskFolder));
  for (const { agent: { status, location, inputs: { askId }, ask } } of agents) {
    if (status === "ended") continue;
    folders.delete(location.taskFolder);
    const id = ask?.id ?? askId;
    if (id !== undefined) folders.add(askFolderOf(location.taskFolder, id));
  }
  return [...folders];
}

/** From each outermost folder that is the original's alone, to the fork's. */
function taskFolderMoves(agents: PastAgent[], pattern: string, fromId: string, id: string): Moves {
  const parts = pattern.split(sep);
  const depth = parts.findIndex((part) => part.includes("{{workflow_id}}"));
  if (depth < 0) return [];
  const prefix = parts[depth]!.split("{{")[0]!;
  const moves = agents.flatMap(locationsOf).map(({ taskFolder }): Moves[number] => {
    const from = taskFolder.split(sep).slice(0, depth + 1);
    const name = prefix + from[depth]!.slice(prefix.length).replace(fromId, id);
    return [from.join(sep), from.with(depth, name).join(sep)];
  });
  return [...new Map(moves)];
}

interface Destination {
  fromRunId: string;
  runId: string;
  moves: Moves;
  /** Gains the fork's conversations, which can be saved only once it is a run. */
  snapshots: Parameters<Store["conversations"]["addSnapshot"]["run"]>[0][];
}

/** What writes the agent, and each frame of its stack. */
function rowsOf(store: Store, past: PastAgent, to: Destination): ((tx: Tx) => void)[] {
  const { agent, frames } = past;
  const { runId } = to;
  const copyConversation = conversationCopier(store, past, to);
  const writeAgent = ({ random }: Tx) => {
    copyConversation(agent.location, random);
    saveAgent(store, runId, agent);
    checkpointOfFork(store, runId, agent);
  };
  const frameWriter = (frame: Location) => ({ random }: Tx) => {
    copyConversation(frame, random);
    const body = convertLocation(frame, store.paths.toStored);
    store.frames.push.run({ runId, agentId: agent.id, body });
    saveCheckpoint(store, { runId, agentId: agent.id, body: { pushed: body } });
  };
  return [writeAgent, ...frames.map(frameWriter)];
}

/**
 * Each conversation is copied as it was when its agent came to its step. The copy has an id of its
 * own, since the agent CLI's file for the old one goes further, and is still the original's.
 */
function conversationCopier(
  store: Store,
  past: PastAgent,
  { fromRunId, runId, moves, snapshots }: Destination,
): (location: Location, random: Random) => void {
  const copies = new Map<string, string>();
  return (location, random) => {
    const { history } = location;
    // By now the folder's latest conversation may be the original's own.
    if (history.kind === "branch_latest") location.history = { kind: "fresh" };
    if (!("conversation" in history)) return;
    const { conversation } = history;
    const conversationId = copies.get(conversation.id) ?? newUuid(random);
    location.history = { ...history, conversation: { ...conversation, id: conversationId } };
    if (copies.has(conversation.id)) return;
    copies.set(conversation.id, conversationId);
    const snapshot = snapshotOf(store, fromRunId, conversation.id, past);
    if (!snapshot) return;
    const allMoves = [...snapshot.moves ?? [], ...moves];
    snapshots.push({ ...snapshot, runId, conversationId, seq: 0, moves: allMoves });
  };
}

function snapshotOf(store: Store, runId: string, conversationId: string, { seq }: PastAgent) {
  return store.conversations.latestSnapshot.get({ runId, conversationId, seq });
}

/** Claude Code takes no other kind of id. */
function newUuid({ hex }: Random): string {
  return `${hex(8)}-${hex(4)}-4${hex(3)}-8${hex(3)}-${hex(12)}`;
}

function otherAgentsNote(others: PastAgent[]): string[] {
  const moving = others.filter(({ agent }) => agent.status !== "joining");
  if (moving.length === 0) return [];
  const named = moving.slice(0, MAX_NAMED_AGENTS).map(({ agent }) => currentKeyOf(agent));
  const more = moving.length > named.length ? ` and ${moving.length - named.length} more` : "";
  return [
    `Several agents were live at that step. The others start their own steps again: ` +
    `${named.join(", ")}${more}. To go back with one agent, fork at the step that started ` +
    "them, or at one after their join.",
  ];
}

function lostConversationNote(store: Store, runId: string, past: PastAgent): string[] {
  const { id, location: { history } } = past.agent;
  if (history.kind === "branch_latest") {
    return [`Agent ${id} begins a new conversation, since the one that it took over is not kept.`];
  }
  if (!("conversation" in history) || snapshotOf(store, runId, history.conversation.id, past)) {
    return [];
  }
  return [
    `The store has no copy of agent ${id}'s conversation at that step. ` +
    "If the agent pauses for want of it, retry with --fresh.",
  ];
}

function filesNote(): string {
  return "That step had no workspace, so its files are not restored: the fork works in the " +
    "folder as it is now, with the task folders as they are now. For files that go back too, " +
    "give the workflow `workspace: worktree`.";
}
