import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { InboxAsk, Resolved } from "../../protocol/replies/asks.ts";
import { ClosedForm } from "../parts/closed_form.tsx";
import { Icon } from "../parts/icon.tsx";
import { Loaded } from "../parts/states.tsx";
import { Status } from "../parts/status.tsx";
import { When } from "../parts/time.tsx";
import { href } from "../shell/router.ts";
import { shortId } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { AnswerForm } from "./answer_form.tsx";
import { EarlierRounds } from "./earlier_rounds.tsx";
import { FilePreviews } from "./file_preview.tsx";
import { Question } from "./question.tsx";
import { useAsk } from "./use_ask.ts";

const MAX_QUOTED_CHARS = 1000;

interface AskCardProps {
  runId: string;
  askId: string;
  showsRun?: boolean;
  nextHref?: string;
}

export function AskCard({ runId, askId, showsRun, nextHref }: AskCardProps): JSX.Element {
  const { reading, draft, sending, send } = useAsk(runId, askId);
  return (
    <Loaded from={reading}>
      {({ ask, isOpen, outcome }) => {
        const prompt = ask?.prompt ?? outcome?.prompt;
        return (
          <article class="ask stack">
            <div class="question stack" tabIndex={showsRun ? undefined : 0}>
              {ask && <AskHeader ask={ask} isOpen={isOpen} showsRun={showsRun} />}
              {ask && showsRun && <EarlierRounds runId={runId} askId={askId} />}
              {prompt && <Question text={prompt} />}
              <FilePreviews
                runId={runId}
                askId={askId}
                files={ask?.staged_files}
                folded={!showsRun}
              />
            </div>
            {sending === "done"
              ? <Sent runId={showsRun ? runId : undefined} nextHref={nextHref} />
              : ask && (isOpen || sending === "under_way")
              ? <AnswerForm ask={ask} draft={draft} send={send} />
              : (
                <ClosedForm draft={draft}>
                  <Outcome outcome={outcome} />
                  {showsRun && <a class="button" href={href(["runs", runId])}>See the run</a>}
                </ClosedForm>
              )}
          </article>
        );
      }}
    </Loaded>
  );
}

function AskHeader(
  { ask, isOpen, showsRun }: { ask: InboxAsk; isOpen: boolean; showsRun?: boolean },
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

function Outcome({ outcome }: { outcome?: Resolved }): JSX.Element {
  if (!outcome) return <p>This ask is no longer open, and was not answered.</p>;
  const when = <When at={outcome.resolved_at} />;
  if (outcome.timed_out) return <p>This ask timed out {when}, with no answer.</p>;
  const { response_text: text = "", uploaded_files: files = [] } = outcome;
  const given = [text.slice(0, MAX_QUOTED_CHARS), ...files.map(({ name }) => name)].filter(Boolean);
  return (
    <p class="verbatim">
      This ask was already answered {when}: <b>{plain(given.join(", ")) || "an empty answer"}</b>
      {text.length > MAX_QUOTED_CHARS && "…"}
    </p>
  );
}
