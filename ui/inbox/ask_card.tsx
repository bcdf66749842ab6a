import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { isNamedIn } from "../../core/base/actor.ts";
import { withControlsShown } from "../../protocol/diff_text.ts";
import type { InboxAsk, Resolved } from "../../protocol/replies/asks.ts";
import { chosenProject, get, may, path, session } from "../api/client.ts";
import { useResource } from "../api/resource.ts";
import { ClosedForm, whyCannotSend } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { Loaded } from "../parts/states.tsx";
import { Status } from "../parts/status.tsx";
import { When } from "../parts/time.tsx";
import { Changes } from "../run/changes.tsx";
import { href } from "../shell/router.ts";
import { Code } from "../text/code.tsx";
import { plural, shortId } from "../text/format.ts";
import { Markdown } from "../text/markdown.tsx";
import { plain } from "../text/plain.ts";
import { useAsk } from "./answer.ts";
import { AnswerForm } from "./answer_form.tsx";
import { FilePreviews } from "./file_preview.tsx";

const MAX_QUOTED_CHARS = 1000;
const MAX_ROUNDS_SHOWN = 20;

interface AskCardProps {
  runId: string;
  askId: string;
  showsRun?: boolean;
  nextHref?: string;
}

export function AskCard({ runId, askId, showsRun, nextHref }: AskCardProps): JSX.Element {
  const { reading, draft, sending, send } = useAsk(runId, askId);
  // A link may lead to another project's ask, and the list beside it should be that project's.
  const itsProject = reading.data.value?.ask?.project;
  useEffect(() => void (itsProject && (chosenProject.value = itsProject)), [itsProject]);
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
              {ask?.diff_at && <Changes runId={runId} of={{ at: ask.diff_at }} />}
              <FilePreviews
                route={path`/runs/${runId}/asks/${askId}`}
                files={ask?.staged_files}
                folded={!showsRun}
              />
            </div>
            {sending === "done"
              ? <Sent runId={showsRun ? runId : undefined} nextHref={nextHref} />
              : ask && (isOpen || sending === "under_way")
              ? (
                <AnswerForm
                  ask={ask}
                  draft={draft}
                  disabledReason={whyCannotSend("answer") ?? whyNotForMe(ask)}
                  send={send}
                />
              )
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
              {plain(ask.title ?? ask.workflow_id)}{" "}
              <span class="mono muted">{shortId(ask.run_id)}</span>
            </a>
          )
          : "A question"}
      </h2>
      <span class="push">
        {ask.who && `for ${ask.who.join(", ")} · `}
        {ask.agent_id && ask.agent_id !== "main" && `${plain(ask.agent_id)} · `}
        <When at={ask.created_at} />
      </span>
    </div>
  );
}

/** The next ask does not open by itself, or a double click could answer it too. */
export function Sent({ runId, nextHref }: { runId?: string; nextHref?: string }): JSX.Element {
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
  const { uploaded_files: files = [] } = outcome;
  const text = textOfAnswer(outcome);
  const given = [text.slice(0, MAX_QUOTED_CHARS), ...files.map(({ name }) => name)].filter(Boolean);
  return (
    <p class="verbatim">
      This ask was already answered{byWhom(outcome)} {when}:{" "}
      <b>{plain(given.join(", ")) || "an empty answer"}</b>
      {text.length > MAX_QUOTED_CHARS && "…"}
    </p>
  );
}

function textOfAnswer({ response_text: text, value }: Resolved): string {
  return [text, JSON.stringify(value)].filter(Boolean).join("\n");
}

function whyNotForMe({ who }: InboxAsk): string | undefined {
  if (!who || may("admin") || (session.value && isNamedIn(who, session.value))) return undefined;
  return `Only ${who.join(", ")} or an admin may answer this.`;
}

function byWhom({ by }: Resolved): string {
  return by === undefined ? "" : ` by ${plain(by)}`;
}

/** What a person is asked, with a switch that shows its exact source text. */
export function Question({ text }: { text: string }): JSX.Element {
  const isRaw = useSignal(false);
  return (
    <>
      {isRaw.value ? <Code text={withControlsShown(text)} /> : <Markdown text={text} />}
      <button type="button" class="raw-switch" onClick={() => isRaw.value = !isRaw.value}>
        {isRaw.value ? "Show formatted" : "Show raw text"}
      </button>
    </>
  );
}

/** This run's earlier asks, with their answers. */
function EarlierRounds(
  { runId, askId }: { runId: string; askId: string },
): JSX.Element | null {
  const resolved = useResource(() => get<Resolved[]>(path`/v1/api/runs/${runId}/closed-asks`), [
    runId,
  ]);
  const rounds = resolved.data.value?.filter((round) => round.ask_id !== askId) ?? [];
  if (rounds.length === 0) return null;
  return (
    <details>
      <summary>
        {plural(rounds.length, "earlier round")}
        {rounds.length > MAX_ROUNDS_SHOWN && `, the last ${MAX_ROUNDS_SHOWN} shown`}
      </summary>
      {rounds.slice(-MAX_ROUNDS_SHOWN).map((round) => (
        <div key={round.ask_id} class="stack round">
          <Markdown text={round.prompt ?? ""} />
          <p class="muted">
            {round.timed_out ? "Timed out" : `Answered${byWhom(round)}`}{" "}
            <When at={round.resolved_at} />
          </p>
          {textOfAnswer(round) && <Code text={textOfAnswer(round)} />}
          <FilePreviews
            route={path`/runs/${runId}/asks/${round.ask_id}`}
            files={[...round.staged_files ?? [], ...round.uploaded_files ?? []]}
            folded
          />
        </div>
      ))}
    </details>
  );
}
