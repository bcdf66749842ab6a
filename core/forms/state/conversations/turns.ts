// Around each turn: the CLI is given back a conversation that it has lost, and what the turn
// leaves is saved.

import { explain } from "../../../base/errors.ts";
import { ConversationFile, type TurnSite } from "../../../worker/agents/conversation_file.ts";
import type { Backend, Conversation, History, Turn } from "../../../worker/agents/backend.ts";
import { backendNamed } from "../../../worker/agents/registry.ts";
import { writeOnce } from "../../../base/files.ts";
import type { Agent } from "../agent.ts";
import { startOver } from "../interpreter/conversation.ts";
import { loadSnapshot, type RunArchive, saveSnapshot } from "./snapshots.ts";

export interface TurnArchive extends RunArchive, Pick<TurnSite, "reserve"> {
  attemptId: number;
  agent: Agent;
  report(error: unknown): void;
}

export function fileOf({ id, backend }: Conversation, site: TurnSite): ConversationFile {
  return new ConversationFile(backendNamed(backend).conversations, id, site);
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
      if (result.conversation) {
        await saveSnapshot(archive, fileOf(result.conversation, site), archive.attemptId)
          .catch(archive.report);
      }
      return result;
    },
  };
}

async function historyToUse(archive: TurnArchive, turn: Turn, site: TurnSite): Promise<History> {
  if (await restore(archive, turn.history, site)) return turn.history;
  // A turn that began this conversation was killed before it was saved, so no finished work is lost.
  const { progress, place } = archive.agent;
  if (!progress?.conversation || startOver(archive.agent).progress?.conversation) {
    return turn.history;
  }
  await restore(archive, place.history, site);
  return place.history;
}

/** False if the conversation is neither with the CLI nor in the store. */
async function restore(archive: RunArchive, history: History, site: TurnSite): Promise<boolean> {
  if (!("conversation" in history)) return true;
  const { store, runId } = archive;
  const file = fileOf(history.conversation, site);
  const snapshot = store.conversations.latestSnapshot.get({ runId, conversationId: file.id });
  // The CLI's copy may go further than ours, after a crash in mid-turn. It is then the better one.
  if (await file.holds(snapshot?.lastEntryId)) return true;
  if (snapshot) await file.write(await loadSnapshot(archive, snapshot));
  return snapshot !== undefined;
}
