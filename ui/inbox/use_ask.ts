import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import type { InboxAsk, Resolved } from "../../protocol/replies/asks.ts";
import { find, isReplyLost, path } from "../api/client.ts";
import { type Draft, draftOf } from "../api/drafts.ts";
import { useRunChange } from "../api/live.ts";
import { type Resource, useResource } from "../api/resource.ts";
import { type Answer, checkReadable, isOutcomeOf, sendAnswer } from "./answer.ts";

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

  const draft = draftOf(askId);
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
    await checkReadable(answer.files);
    sending.value = "under_way";
    draft.wasSent.value = true;
    try {
      await sendAnswer(reading.data.value!.ask!, answer, onProgress);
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
