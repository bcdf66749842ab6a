// After an upgrade: saves the conversations of runs that began before the store held any.

import { systemClock } from "../../base/clock.ts";
import { statIfThere } from "../../base/files.ts";
import type { Pool } from "../../base/pool.ts";
import { savedConversations } from "../../engine/blobs.ts";
import { openStore, type Store } from "../../store/store.ts";
import type { Conversation } from "../../worker/agents/backend.ts";
import { BACKENDS } from "../../worker/agents/registry.ts";
import { saveSnapshot } from "../../worker/conversations/snapshots.ts";
import { fileOf } from "../../worker/conversations/turns.ts";
import { inheritedEnvironment, launchVariables } from "../../worker/environment.ts";
import type { Supervisor } from "../../worker/processes/process.ts";
import { createSupervisor } from "../../worker/processes/supervisor.ts";
import { frameOf, loadAgents, type Location } from "./agent.ts";
import { pinnedScope } from "./pins.ts";
import { loadSettings } from "./settings.ts";

/** The files are read outside any sandbox, so a run's own variables may only say where they are. */
const FOLDER_VARIABLES = Object.values(BACKENDS)
  .flatMap(({ conversations }) => conversations?.folderVariables ?? []).concat("HOME");

type Report = (error: unknown) => void;

/** Call before any turn starts, since a start of Claude Code deletes its old conversations. */
export async function importConversations(
  store: Store,
  env: Record<string, string>,
  report: Report,
): Promise<void> {
  let next = store.conversations.nextImport.get({ afterRunId: "" });
  if (!next) return;
  const supervisor = createSupervisor({ clock: systemClock, env });
  for (; next; next = store.conversations.nextImport.get({ afterRunId: next.runId })) {
    // One that fails is tried again at the next start.
    await importRun(store, next.runId, supervisor, env).catch(report);
  }
  await supervisor.close();
}

/** For a command that upgrades a store, and starts no runtime. */
export async function importConversationsOf(
  { storeFile, homeDir }: Pool,
  report: Report,
): Promise<void> {
  if (!statIfThere(storeFile)) return;
  {
    using store = openStore(storeFile, { readOnly: true, homeDir });
    if (!store.conversations.nextImport.get({ afterRunId: "" })) return;
  }
  using store = openStore(storeFile, { homeDir });
  await importConversations(store, inheritedEnvironment(Deno.env.toObject()), report);
}

async function importRun(
  store: Store,
  runId: string,
  { reserve }: Supervisor,
  inherited: Record<string, string>,
): Promise<void> {
  const variables = Object.entries(launchVariables(loadSettings(store, runId), inherited));
  const env = Object.fromEntries(variables.filter(([name]) => FOLDER_VARIABLES.includes(name)));
  const saved = savedConversations(store, runId, store.transact);
  for (const [{ cwd, scope }, conversation] of conversationsOf(store, runId)) {
    if (await saved.latest(conversation.id)) continue;
    const options = pinnedScope(store, runId, scope)?.manifest.backend?.options ?? {};
    const file = fileOf(conversation, { cwd, env, options, reserve });
    if (file) await saveSnapshot(saved, file);
  }
  await store.transact(() => store.conversations.endImport.run({ runId }));
}

/** Those that the run's agents are in, and those that they will return to. */
function* conversationsOf(store: Store, runId: string): Generator<[Location, Conversation]> {
  const agents = loadAgents(store, runId).filter(({ status }) => status !== "ended");
  const frames = store.frames.ofRun.all({ runId }).map((row) => frameOf(store, row));
  for (const location of [...agents.map(({ location }) => location), ...frames]) {
    if ("conversation" in location.history) yield [location, location.history.conversation];
  }
  for (const { location, progress } of agents) {
    if (progress?.conversation) yield [location, progress.conversation];
  }
}
