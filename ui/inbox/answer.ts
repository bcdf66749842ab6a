// Sending an answer, and recognising it afterwards if the reply was lost.

import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import type { InboxAsk, Resolved } from "../../protocol/replies/asks.ts";
import { find, isReplyLost, path, post, upload } from "../api/client.ts";
import { type ChosenFiles, type Draft, draftOfAsk } from "../api/drafts.ts";
import { useRunChange } from "../api/live.ts";
import { type Resource, useResource } from "../api/resource.ts";

export interface Answer {
  choice?: string;
  response: string;
  value?: unknown;
  files: ChosenFiles;
}

export async function sendAnswer(
  route: string,
  { choice, response, value, files }: Answer,
  onProgress: (fraction: number) => void,
): Promise<void> {
  if (allOf(files).length === 0) return await post(route, { choice, response, value });
  await checkReadable(files);
  const form = new FormData();
  if (choice !== undefined) form.append("choice", choice);
  // A browser turns the line breaks of a text field into CRLF, and leaves those of a Blob alone.
  form.append("response", new Blob([response]));
  for (const [field, list] of files) for (const file of list) form.append(field, file);
  await upload(route, form, onProgress);
}

function isOutcomeOf({ choice, response, value, files }: Answer, outcome: Resolved): boolean {
  const text = [choice, response.trim() && response].filter(Boolean).join(": ");
  const sizes = (list: { size: number }[] = []) => list.map(({ size }) => size).sort().join();
  return !outcome.timed_out && (outcome.response_text ?? "").trim() === text.trim() &&
    JSON.stringify(outcome.value) === JSON.stringify(value) &&
    sizes(outcome.uploaded_files) === sizes(allOf(files));
}

/** A browser refuses to read a file that has changed since it was chosen, and does not say why. */
async function checkReadable(files: ChosenFiles): Promise<void> {
  await Promise.all(
    allOf(files).map((file) =>
      file.slice(0, 1).arrayBuffer().catch(() => {
        throw new Error(`${file.name} has changed or moved since you chose it. Choose it again.`);
      })
    ),
  );
}

function allOf(files: ChosenFiles): File[] {
  return [...files.values()].flat();
}

interface AskState {
  /** As it was when last seen open. */
  ask?: InboxAsk;
  isOpen: boolean;
  /** Unset while it is open, and if its run ended first. */
  outcome?: Resolved;
}

interface LiveAsk {
  reading: Resource<AskState>;
  draft: Draft;
  sending: "no" | "under_way" | "done";
  send(answer: Answer, onProgress: (fraction: number) => void): Promise<void>;
}

/** An ask as it opens and closes, and what became of the answer that this page sent. */
export function useAsk(runId: string, askId: string): LiveAsk {
  const route = path`/v1/api/runs/${runId}/asks/${askId}`;
  const reading = useResource<AskState>(async (shown) => {
    const ask = await find<InboxAsk>(route);
    if (ask) return { ask, isOpen: true };
    const outcome = await find<Resolved>(`${route}/outcome`) ?? undefined;
    return { ask: shown?.ask, isOpen: false, outcome };
  }, [route]);
  const outcome = reading.data.value?.outcome;
  // Only an answer is final: a retry of the run reopens an ask that closed in another way.
  useRunChange(runId, () => (!outcome || outcome.timed_out) && reading.refresh());

  const draft = draftOfAsk(runId, askId);
  const sending = useSignal<LiveAsk["sending"]>("no");
  /** An answer that got no reply, and so may have arrived. */
  const unconfirmed = useSignal<Answer | undefined>(undefined);
  const finish = () => {
    sending.value = "done";
    draft.discard();
  };
  const hasArrived = outcome && unconfirmed.value && isOutcomeOf(unconfirmed.value, outcome);
  useEffect(() => void (hasArrived && finish()), [hasArrived]);

  async function send(answer: Answer, onProgress: (fraction: number) => void): Promise<void> {
    sending.value = "under_way";
    draft.wasSent.value = true;
    try {
      await sendAnswer(route, answer, onProgress);
      finish();
    } catch (error) {
      if (isReplyLost(error)) unconfirmed.value = answer;
      sending.value = "no";
      reading.refresh();
      throw error;
    }
  }
  return { reading, draft, sending: hasArrived ? "done" : sending.value, send };
}
