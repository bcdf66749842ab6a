// A form for each ask and each wait of a run, and of the runs that it has started.

import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useMemo, useRef } from "preact/hooks";
import type { OpenWait, Overview } from "../../protocol/replies/console.ts";
import { useAction } from "../api/action.ts";
import { isReplyLost, newIdempotencyKey, path, post } from "../api/client.ts";
import { type Draft, draftOf, draftOfAsk } from "../api/drafts.ts";
import { useResource } from "../api/resource.ts";
import { AskCard } from "../inbox/ask_card.tsx";
import { ClosedForm, Field, Form, SendButton, whyCannotSend } from "../parts/form.tsx";
import { href } from "../shell/router.ts";
import { Value } from "../text/code.tsx";
import { count, shortId } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { parseJson } from "../text/typed_json.ts";
import { lastAttempt, readAttempt } from "./attempt_window.ts";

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
  return isAsk(wait) ? draftOfAsk(wait.run_id, wait.event) : signalDraft(wait);
}

function signalDraft({ run_id: runId, step_key: stepKey }: OpenWait): Draft {
  return draftOf(`signal.${runId}.${stepKey}`);
}

function SignalForm({ wait, isOpen }: { wait: OpenWait; isOpen: boolean }): JSX.Element {
  const draft = signalDraft(wait);
  const disabledReason = whyCannotSend("execute");
  // The same event id makes it safe to send again after a lost reply.
  const eventId = useMemo(newIdempotencyKey, [wait.created_at]);
  const send = useAction(async () => {
    if (disabledReason) return;
    const payload = parseJson(draft.text.value);
    const signal = { event: wait.event, step_key: wait.step_key, event_id: eventId, payload };
    draft.wasSent.value = true;
    await post(path`/v1/api/runs/${wait.run_id}/signal`, signal, { repeatable: true });
    draft.discard();
  });
  const name = `"${plain(wait.event)}"${wait.key && ` with the key "${plain(wait.key)}"`}`;
  if (!isOpen && !send.isBusy) {
    return (
      <ClosedForm draft={draft}>
        <WaitOutcome wait={wait} name={name} isReplyLost={isReplyLost(send.error)} />
        <a class="button" href={href(["runs", wait.run_id], { step: wait.step_key })}>
          See the step
        </a>
      </ClosedForm>
    );
  }
  return (
    <Form class="signal" onSubmit={send.run}>
      <Field
        label={`Payload for ${name}`}
        hint={disabledReason ?? `JSON, optional. It goes to ${plain(wait.step_key)}.`}
        error={send.error}
      >
        {(control) => (
          <div class="row">
            <textarea
              {...control}
              class="mono"
              rows={1}
              spellcheck={false}
              placeholder="{ }"
              value={draft.text.value}
              onInput={(event) => draft.text.value = event.currentTarget.value}
            />
            <SendButton class="button primary" disabled={send.isBusy || !!disabledReason}>
              Signal
            </SendButton>
          </div>
        )}
      </Field>
    </Form>
  );
}

/** What ended a wait, for someone who was about to signal it or whose signal got no reply. */
function WaitOutcome(
  { wait, name, isReplyLost }: { wait: OpenWait; name: string; isReplyLost: boolean },
): JSX.Element {
  const { run_id: runId, step_key: step } = wait;
  const attempt = useResource(async () => {
    const last = await lastAttempt(runId, { step });
    return last ? await readAttempt(runId, last.id) : null;
  }, [runId, step]).data.value;
  const over = `The wait for ${name} is over.`;
  if (attempt?.status !== "succeeded") {
    return <p>{over} {attempt !== undefined && "It got no signal."}</p>;
  }
  const sender = isReplyLost
    ? "No reply came to your signal. It got one"
    : "Another signal came first";
  const payload = attempt.output ?? undefined;
  return (
    <div class="stack outcome">
      <p>{over} {sender}, with {payload === undefined ? "no payload." : "this payload:"}</p>
      {payload !== undefined && <Value value={payload} />}
    </div>
  );
}
