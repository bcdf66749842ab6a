// The page that a notification's `answer_url` opens: one ask, with no key and nothing else.

import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { InboxAsk } from "../../protocol/replies/asks.ts";
import { find, isRefusal } from "../api/client.ts";
import { draftOfAsk } from "../api/drafts.ts";
import { useResource } from "../api/resource.ts";
import { EmptyState, Loaded } from "../parts/states.tsx";
import { When } from "../parts/time.tsx";
import { Changes } from "../run/changes.tsx";
import { plain } from "../text/plain.ts";
import { type Answer, sendAnswer } from "./answer.ts";
import { AnswerForm } from "./answer_form.tsx";
import { Question, Sent } from "./ask_card.tsx";
import { FilePreviews } from "./file_preview.tsx";

const ROUTE = "/v1/api/linked-ask";

export function LinkPage(): JSX.Element {
  const reading = useResource(() => find<InboxAsk>(ROUTE), []);
  useEffect(() => void (document.title = "A question · Rayline"), []);
  return (
    <main class="link-page" tabIndex={0}>
      <div class="page reading">
        <Loaded from={reading}>
          {(ask) =>
            ask
              ? <LinkedAsk ask={ask} />
              : (
                <EmptyState icon="inbox" title="This link no longer works">
                  <h1 class="unseen">A question</h1>
                  <p>
                    Its question was answered, timed out or was cancelled, or the link is
                    incomplete.
                  </p>
                </EmptyState>
              )}
        </Loaded>
      </div>
    </main>
  );
}

function LinkedAsk({ ask }: { ask: InboxAsk }): JSX.Element {
  const draft = draftOfAsk(ask.run_id, ask.ask_id);
  const state = useSignal<"open" | "sent" | "closed">("open");
  async function send(answer: Answer, onProgress: (fraction: number) => void): Promise<void> {
    try {
      await sendAnswer(ROUTE, answer, onProgress);
      draft.discard();
      state.value = "sent";
    } catch (error) {
      if (isRefusal(error, 404)) state.value = "closed";
      throw error;
    }
  }
  return (
    <article class="ask stack">
      <div class="question stack">
        <div class="row wrap muted">
          <h1 class="ask-source">{plain(ask.title ?? ask.workflow_id)}</h1>
          <span class="push">
            <When at={ask.created_at} />
          </span>
        </div>
        <Question text={ask.prompt} />
        {ask.diff_at && <Changes runId={ask.run_id} route={ROUTE} />}
        <FilePreviews route={ROUTE} files={ask.staged_files} />
      </div>
      {state.value === "sent" ? <Sent /> : (
        <AnswerForm
          ask={ask}
          draft={draft}
          disabledReason={state.value === "closed" ? "This ask has closed." : undefined}
          send={send}
        />
      )}
    </article>
  );
}
