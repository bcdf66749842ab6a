// Going on past a stopped step that has had its effect, without running it again.

import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import type { WaysOn } from "../../protocol/replies/console.ts";
import { useAction } from "../api/action.ts";
import { detailOf, path, post } from "../api/client.ts";
import { Dialog, DialogButton } from "../parts/dialog.tsx";
import { Field, Form, TextField } from "../parts/form.tsx";
import { plain } from "../text/plain.ts";
import { parseJson } from "../text/typed_json.ts";
import { ConsentButton, Refusal } from "./consent.tsx";

interface GoOnProps {
  /** A retry goes to the root, also for a step of a child. */
  rootId: string;
  stepKey: string;
  ways: WaysOn;
  /** Whether its output is text, and not JSON. */
  isText: boolean;
}

export function GoOnButton(props: GoOnProps): JSX.Element {
  return (
    <div class="row">
      <DialogButton dialog={(onClose) => <GoOnDialog {...props} onClose={onClose} />}>
        It happened, go on
      </DialogButton>
    </div>
  );
}

/** The choice that records an output, in place of a state's name. */
const OUTPUT = "";

function GoOnDialog(
  { rootId, stepKey, ways, isText, onClose }: GoOnProps & { onClose(): void },
): JSX.Element {
  const choices = [...ways.next_states, ...ways.takes_output ? [OUTPUT] : [], ...ways.other_states];
  const choice = useSignal(choices[0] ?? OUTPUT);
  const text = useSignal("");
  const goOn = useAction(async (force: boolean) => {
    const way = choice.value === OUTPUT
      ? { output: isText ? text.value : parseJson(text.value) ?? null }
      : { goto: choice.value, input: text.value || undefined };
    await post(path`/v1/api/runs/${rootId}/retry`, { step: stepKey, ...way, force });
    onClose();
  });
  const isRisky = detailOf(goOn.error, "reason") === "cleaned_up";
  const outputLabel = isText ? "Its result" : "Its output, as JSON";
  return (
    <Dialog title="Go on without repeating it?" onClose={onClose}>
      <Form class="stack" onSubmit={() => goOn.run(false)}>
        <p>
          <code>{plain(stepKey)}</code> is not run again. Check first that it had its effect.
        </p>
        {choices.some((name) => name !== OUTPUT) && (
          <Field label="Go on to">
            {(control) => (
              <select
                {...control}
                value={choice.value}
                onChange={({ currentTarget }) => choice.value = currentTarget.value}
              >
                {choices.map((name) => (
                  <option key={name} value={name}>
                    {name === OUTPUT ? "What follows its result" : plain(name)}
                  </option>
                ))}
              </select>
            )}
          </Field>
        )}
        <TextField
          label={`${choice.value === OUTPUT ? outputLabel : "Input for that state"} (optional)`}
          text={text}
          rows={3}
        />
        <Refusal error={goOn.error} isRisky={isRisky} />
        <div class="row">
          {isRisky && (
            <ConsentButton action={goOn}>
              Go on as it is
            </ConsentButton>
          )}
          <button type="submit" class="button primary push" disabled={goOn.isBusy}>Go on</button>
        </div>
      </Form>
    </Dialog>
  );
}
