import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { AskPage, InboxAsk } from "../../protocol/replies/asks.ts";
import { get, project, session } from "../api/client.ts";
import { openAsks, useLive } from "../api/live.ts";
import { useResource } from "../api/resource.ts";
import { Icon } from "../parts/icon.tsx";
import { Pager } from "../parts/list_controls.tsx";
import { EmptyState, Loaded } from "../parts/states.tsx";
import { When } from "../parts/time.tsx";
import { href, pageLocation, replace } from "../shell/router.ts";
import { isNarrow } from "../shell/viewport.ts";
import { count } from "../text/format.ts";
import { headline, plain } from "../text/plain.ts";
import { AskCard } from "./ask_card.tsx";

export function Inbox({ runId, askId }: { runId?: string; askId?: string }): JSX.Element {
  const { cursor, for_me: forMe } = pageLocation.value.params;
  const list = useResource(
    () =>
      get<AskPage>("/v1/api/asks", { project: project.value, limit: 50, cursor, for_me: forMe }),
    [cursor, forMe],
  );
  const asks = list.data.value?.asks;
  const lastTotal = useRef(openAsks.peek());
  useLive("runs", ({ runs, overflow, open_asks: total }) => {
    const touchesAsks = runs.some((run) =>
      run.present.activity === "asking" || asks?.some((ask) => ask.run_id === run.run_id)
    );
    if (overflow || touchesAsks || total !== (forMe ? lastTotal.current : list.data.value?.total)) {
      list.refresh();
    }
    lastTotal.current = total;
  });
  const hrefOf = (ask: InboxAsk) =>
    href(["inbox", ask.run_id, ask.ask_id], { cursor, for_me: forMe });
  // Written into the URL, so that a more urgent ask never takes the place of one being read.
  useEffect(() => {
    if (!askId && asks?.[0] && !isNarrow.value) replace(hrefOf(asks[0]));
  }, [askId, asks]);

  if (!askId && list.data.value?.total === 0) {
    return (
      <EmptyState icon="inbox" title="Nothing needs you">
        <h1 class="unseen">Inbox</h1>
        <p>When a run asks a question, it waits here for your answer.</p>
        {forMe && openAsks.value > 0 && (
          <a class="button" href={href(["inbox"])}>See the asks for others</a>
        )}
        <a class="button" href={href(["runs"])}>See the runs</a>
      </EmptyState>
    );
  }
  const isShown = (ask: InboxAsk) => ask.run_id === runId && ask.ask_id === askId;
  const next = asks?.find((ask) => !isShown(ask));
  return (
    <div class={askId ? "panes has-detail" : "panes"}>
      <div class="pane-list">
        <div class="toolbar">
          <h1>Inbox</h1>
          {session.value?.has_key && (
            <nav class="segments" aria-label="Whose asks">
              <a href={href(["inbox"])} aria-current={!forMe}>All</a>
              <a href={href(["inbox"], { for_me: "true" })} aria-current={!!forMe}>For me</a>
            </nav>
          )}
          <span class="muted">
            {count(forMe ? list.data.value?.total ?? 0 : openAsks.value)} open, by deadline
          </span>
        </div>
        <Loaded from={list}>
          {({ asks, page }) => (
            <>
              <ul>
                {asks.map((ask) => (
                  <li key={`${ask.run_id}/${ask.ask_id}`}>
                    <a
                      class="item"
                      href={hrefOf(ask)}
                      aria-current={isShown(ask)}
                      data-walk
                    >
                      <AskLine ask={ask} />
                    </a>
                  </li>
                ))}
              </ul>
              <Pager page={page} />
            </>
          )}
        </Loaded>
      </div>
      {runId && askId && (
        <div class="pane-detail" key={`${runId}/${askId}`}>
          <div class="page reading">
            <a class="back" href={href(["inbox"], { cursor, for_me: forMe })}>
              <Icon name="left" />Inbox
            </a>
            <AskCard runId={runId} askId={askId} nextHref={next && hrefOf(next)} showsRun />
          </div>
        </div>
      )}
    </div>
  );
}

function AskLine({ ask }: { ask: InboxAsk }): JSX.Element {
  return (
    <>
      <span class="clip item-title">{headline(ask.prompt) || "A question with no text"}</span>
      <span class="row muted">
        <span class="clip">{plain(ask.title ?? ask.workflow_id)}</span>
        {ask.who && <span class="clip">for {ask.who.join(", ")}</span>}
        {ask.file_affordance && <Icon name="file" />}
        <span class="push nowrap">
          {ask.timeout_at
            ? (
              <>
                due <When at={ask.timeout_at} />
              </>
            )
            : <When at={ask.created_at} />}
        </span>
      </span>
    </>
  );
}
