// A form for each ask and each wait of a run, and of the runs that it has started.

import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import type { OpenWait, Overview } from "../../protocol/replies/console.ts";
import { type Draft, draftOf } from "../api/drafts.ts";
import { AskCard } from "../inbox/ask_card.tsx";
import { href } from "../shell/router.ts";
import { count, shortId } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { signalDraft, SignalForm } from "./signal_form.tsx";

const MAX_ASKS = 3;
const SIGNALS_AT_FIRST = 6;

export function WaitForms({ overview }: { overview: Overview }): JSX.Element {
  const waits = [...overview.waits, ...overview.child_waits];
  const asks = waits.filter(isAsk);
  const signals = waits.filter((wait) => !isAsk(wait));
  const maxSignals = useSignal(SIGNALS_AT_FIRST);
  const shown = useShown([...asks.slice(0, MAX_ASKS), ...signals.slice(0, maxSignals.value)]);
  const openIds = new Set(waits.map(idOf));
  return (
    <>
      {shown.filter(isAsk).map((wait) => (
        <div key={idOf(wait)} class="card">
          <ChildLink wait={wait} />
          <AskCard runId={wait.run_id} askId={wait.event} />
        </div>
      ))}
      {asks.length > MAX_ASKS && <a href={href(["inbox"])}>More of its asks are in the inbox</a>}
      <div class="signals">
        {shown.filter((wait) => !isAsk(wait)).map((wait) => (
          <div key={idOf(wait)}>
            <ChildLink wait={wait} />
            <SignalForm wait={wait} isOpen={openIds.has(idOf(wait))} />
          </div>
        ))}
        {signals.length > maxSignals.value && (
          <button
            type="button"
            class="button"
            onClick={() => maxSignals.value = Infinity}
          >
            Show {count(signals.length - maxSignals.value)} more
          </button>
        )}
      </div>
    </>
  );
}

/** A form that closes while it is in use keeps its place, to say what happened and keep the text. */
function useShown(open: OpenWait[]): OpenWait[] {
  const shown = useRef(new Map<string, OpenWait>());
  const openIds = new Set(open.map(idOf));
  for (const [id, wait] of shown.current) {
    if (!openIds.has(id) && !draftFor(wait).isInUse) shown.current.delete(id);
  }
  for (const wait of open) shown.current.set(idOf(wait), wait);
  return [...shown.current.values()];
}

function ChildLink({ wait }: { wait: OpenWait & { workflow_id?: string } }): JSX.Element | null {
  if (wait.workflow_id === undefined) return null;
  return (
    <p class="muted child-link">
      In the child run{" "}
      <a href={href(["runs", wait.run_id])}>{plain(wait.workflow_id)} {shortId(wait.run_id)}</a>
    </p>
  );
}

function isAsk(wait: OpenWait): boolean {
  return wait.prompt !== undefined;
}

function idOf(wait: OpenWait): string {
  return `${wait.run_id}/${isAsk(wait) ? wait.event : wait.step_key}`;
}

function draftFor(wait: OpenWait): Draft {
  return isAsk(wait) ? draftOf(wait.event) : signalDraft(wait);
}
