import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { AttemptDetail, OpenWait } from "../../protocol/replies/console.ts";
import { useAction } from "../api/action.ts";
import { get, isReplyLost, newIdempotencyKey, path, post } from "../api/client.ts";
import { type Draft, draftOf } from "../api/drafts.ts";
import { useResource } from "../api/resource.ts";
import { ClosedForm } from "../parts/closed_form.tsx";
import { Field, Form, whyCannotSend } from "../parts/form.tsx";
import { SendButton } from "../parts/send_button.tsx";
import { href } from "../shell/router.ts";
import { Value } from "../text/code.tsx";
import { plain } from "../text/plain.ts";
import { parseJson } from "../text/typed_json.ts";
import { readAttempts } from "./attempt_window.ts";

export function signalDraft({ run_id: runId, step_key: stepKey }: OpenWait): Draft {
  return draftOf(`signal.${runId}.${stepKey}`);
}

export function SignalForm({ wait, isOpen }: { wait: OpenWait; isOpen: boolean }): JSX.Element {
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
    const [last] = (await readAttempts(runId, { step, latest: true, limit: 1 })).attempts;
    return last ? await get<AttemptDetail>(path`/v1/api/runs/${runId}/attempts/${last.id}`) : null;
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
