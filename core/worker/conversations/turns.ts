// Around each turn: the CLI is given back a conversation that it has lost, and what the turn
// leaves is saved.

import { explain } from "../../base/errors.ts";
import { writeOnce } from "../../base/files.ts";
import type { Backend, Conversation, History, Turn } from "../agents/backend.ts";
import { ConversationFile, type TurnSite } from "../agents/conversation_file.ts";
import { backendNamed, BACKENDS } from "../agents/registry.ts";
import type { TurnWork } from "../work_source.ts";
import { loadSnapshot, type SavedConversations, saveSnapshot } from "./snapshots.ts";

export interface TurnArchive extends Pick<TurnSite, "reserve">, Pick<TurnWork, "fallbackHistory"> {
  saved: SavedConversations;
  report(error: unknown): void;
}

/** Unset if only its agent can read it. */
export function fileOf(
  { id, backend }: Conversation,
  site: TurnSite,
): ConversationFile | undefined {
  const format = backendNamed(backend).conversations;
  return format && new ConversationFile(format, id, site);
}

/** By backend, of those whose files can be read. */
export async function latestConversationIds(
  siteOf: (backend: string) => TurnSite,
): Promise<Record<string, string>> {
  const ids: Record<string, string> = {};
  for (const [name, { conversations }] of Object.entries(BACKENDS)) {
    const id = conversations && await ConversationFile.latestId(conversations, siteOf(name));
    if (id) ids[name] = id;
  }
  return ids;
}

export function withSavedConversations(backend: Backend, archive: TurnArchive): Backend {
  if (!backend.keepsFiles) return backend;
  return {
    async runTurn(slot, turn, observer) {
      const site = { ...turn, reserve: archive.reserve };
      const { retryWrite = writeOnce } = turn;
      let history: History;
      try {
        history = await retryWrite(() => historyToUse(archive, turn, site));
      } catch (error) {
        slot.release();
        if (turn.signal.aborted) return { kind: "stopped", costUsd: 0 };
        return { kind: "failed", message: explain(error), permanent: true, costUsd: 0 };
      }
      const result = await backend.runTurn(slot, { ...turn, history }, observer);
      // The turn is paid for and stands. If this fails, the next one saves it too.
      const file = result.conversation && fileOf(result.conversation, site);
      const { saved, report } = archive;
      if (file) await saveSnapshot(saved, file).catch(saved.onUnsaved ?? report);
      return result;
    },
  };
}

async function historyToUse(
  { saved, fallbackHistory }: TurnArchive,
  { history }: Turn,
  site: TurnSite,
): Promise<History> {
  // A run that 0.1.0 launched has none stored.
  if (history.kind === "branch_latest" && !history.ids) {
    return { ...history, ids: await latestConversationIds(() => site) };
  }
  if (await restore(saved, history, site) || !fallbackHistory) return history;
  await restore(saved, fallbackHistory, site);
  return fallbackHistory;
}

/** False if the conversation is neither with the CLI nor in the store. */
async function restore(
  saved: SavedConversations,
  history: History,
  site: TurnSite,
): Promise<boolean> {
  const file = "conversation" in history && fileOf(history.conversation, site);
  if (!file) return true;
  const snapshot = await saved.latest(file.id);
  // The CLI's copy may go further than ours, after a crash in mid-turn. It is then the better one.
  if (!saved.distrustsCliCopy && await file.holds(snapshot?.lastEntryId)) return true;
  if (snapshot) await file.write(await loadSnapshot(saved, snapshot, file));
  return snapshot !== undefined;
}
