import type { JSX } from "preact";
import { useAction } from "../api/action.ts";
import { path, post } from "../api/client.ts";
import type { Wait } from "../api/types.ts";
import { Field, Form, obstacleTo, useDraft } from "../parts/form.tsx";
import { plain } from "../text/plain.ts";
import { parseJson } from "../text/typed_json.ts";

export function SignalForm({ runId, wait }: { runId: string; wait: Wait }): JSX.Element {
  const [draft, setDraft] = useDraft(`signal.${runId}.${wait.step_key}`);
  const obstacle = obstacleTo("execute");
  const send = useAction(async () => {
    if (obstacle) return;
    await post(path`/v1/api/runs/${runId}/signal`, {
      event: wait.event,
      step_key: wait.step_key,
      payload: parseJson(draft),
    });
    setDraft("");
  });
  return (
    <Form class="signal" onSubmit={send.run}>
      <Field
        label={`Payload for "${plain(wait.event)}" (JSON, optional)`}
        hint={obstacle}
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
              value={draft}
              onInput={(event) => setDraft(event.currentTarget.value)}
            />
            <button type="submit" class="button primary" disabled={send.isBusy || !!obstacle}>
              Signal
            </button>
          </div>
        )}
      </Field>
    </Form>
  );
}
