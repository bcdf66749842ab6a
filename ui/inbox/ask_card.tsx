import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { find, path } from "../api/client.ts";
import { useRunChange } from "../api/live.ts";
import { useResource } from "../api/resource.ts";
import type { Ask } from "../api/types.ts";
import { useDraft } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { Loaded } from "../parts/states.tsx";
import { Status } from "../parts/status.tsx";
import { When } from "../parts/time.tsx";
import { href } from "../shell/router.ts";
import { Code } from "../text/code.tsx";
import { shortId } from "../text/format.ts";
import { Markdown } from "../text/markdown.tsx";
import { plain } from "../text/plain.ts";
import { AnswerForm } from "./answer_form.tsx";
import { EarlierRounds } from "./earlier_rounds.tsx";
import { FilePreviews } from "./file_preview.tsx";

interface AskCardProps {
  runId: string;
  askId: string;
  showsRun?: boolean;
  nextHref?: string;
}

export function AskCard({ runId, askId, showsRun, nextHref }: AskCardProps): JSX.Element {
  const reading = useResource<{ ask?: Ask; isOpen: boolean }>(async (shown) => {
    const ask = await find<Ask>(path`/v1/api/runs/${runId}/asks/${askId}`);
    return { ask: shown?.ask ?? ask ?? undefined, isOpen: ask !== null };
  }, [runId, askId]);
  useRunChange(runId, () => reading.data.value?.isOpen && reading.refresh());
  const [draft, setDraft] = useDraft(askId);
  const sending = useSignal<"no" | "under_way" | "done">("no");
  return (
    <Loaded from={reading}>
      {({ ask, isOpen }) => (
        <article class="ask stack">
          <div class="question stack" tabIndex={showsRun ? undefined : 0}>
            {ask && <AskHeader ask={ask} isOpen={isOpen} showsRun={showsRun} />}
            {ask && showsRun && <EarlierRounds runId={runId} askId={askId} />}
            {ask && <Markdown text={ask.prompt} />}
            <FilePreviews
              runId={runId}
              askId={askId}
              files={ask?.staged_files}
              folded={!showsRun}
            />
          </div>
          {sending.value === "done"
            ? <Sent runId={showsRun ? runId : undefined} nextHref={nextHref} />
            : ask && (isOpen || sending.value === "under_way")
            ? <AnswerForm ask={ask} draft={draft} onDraft={setDraft} sending={sending} />
            : <Closed runId={runId} draft={draft} />}
        </article>
      )}
    </Loaded>
  );
}

function AskHeader(
  { ask, isOpen, showsRun }: { ask: Ask; isOpen: boolean; showsRun?: boolean },
): JSX.Element {
  return (
    <div class="row wrap muted">
      {isOpen && <Status of="asking" />}
      <h2 class={showsRun ? "ask-source" : "unseen"}>
        {showsRun
          ? (
            <a href={href(["runs", ask.run_id])}>
              {plain(ask.workflow_id)} <span class="mono muted">{shortId(ask.run_id)}</span>
            </a>
          )
          : "A question"}
      </h2>
      <span class="push">
        {ask.agent_id !== "main" && `${plain(ask.agent_id)} · `}
        <When at={ask.created_at} />
      </span>
    </div>
  );
}

/** The next ask does not open by itself, or a double click could answer it too. */
function Sent({ runId, nextHref }: { runId?: string; nextHref?: string }): JSX.Element {
  const notice = useRef<HTMLDivElement>(null);
  useEffect(() => notice.current?.querySelector("a")?.focus(), []);
  return (
    <div class="notice green wrap" role="status" ref={notice}>
      <Icon name="done" />
      <p>Your answer was sent.</p>
      {nextHref && <a class="button primary" href={nextHref}>Next ask</a>}
      {runId && <a class="button" href={href(["runs", runId])}>Follow the run</a>}
    </div>
  );
}

function Closed({ runId, draft }: { runId: string; draft: string }): JSX.Element {
  return (
    <div class="stack">
      <div class="notice amber wrap" role="status">
        <Icon name="warning" />
        <p>
          This ask is no longer open: it was answered elsewhere, timed out, or its run ended.
          {draft && " Your draft is below."}
        </p>
        <a class="button" href={href(["runs", runId])}>See the run</a>
      </div>
      {draft && <Code text={draft} />}
    </div>
  );
}
