// Going back: the button that forks a run at a step, and the links between a fork and its original.

import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Overview } from "../../protocol/replies/console.ts";
import type { Run } from "../../protocol/replies/runs.ts";
import { useAction } from "../api/action.ts";
import { detailOf, newIdempotencyKey, path, post } from "../api/client.ts";
import { Dialog, DialogButton } from "../parts/dialog.tsx";
import { Checkbox, Form, TextField } from "../parts/form.tsx";
import { go, href } from "../shell/router.ts";
import { shortId } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { ConsentButton, Refusal } from "./consent.tsx";

interface ForkProps {
  runId: string;
  stepKey: string;
  /** Whether the step runs a task or a prompt, and so has an input. */
  takesInput?: boolean;
  hasConversation?: boolean;
}

export function ForkButton(props: ForkProps): JSX.Element {
  return (
    <div class="row">
      <DialogButton dialog={(onClose) => <ForkDialog {...props} onClose={onClose} />}>
        Fork from here
      </DialogButton>
    </div>
  );
}

function ForkDialog(
  { runId, stepKey, takesInput, hasConversation, onClose }: ForkProps & { onClose(): void },
): JSX.Element {
  const input = useSignal("");
  const isFresh = useSignal(false);
  const idempotencyKey = useMemo(newIdempotencyKey, []);
  const fork = useAction(async (force: boolean) => {
    const run = await post<Run>(path`/v1/api/runs/${runId}/fork`, {
      at: stepKey,
      input: input.value || undefined,
      fresh: isFresh.value,
      force,
      idempotency_key: idempotencyKey,
    });
    onClose();
    go(href(["runs", run.run_id]));
  });
  const isRisky = detailOf(fork.error, "reason") === "repeats_at_most_once";
  return (
    <Dialog title="Fork from here?" onClose={onClose}>
      <Form class="stack" onSubmit={() => fork.run(false)}>
        <p>
          A new run starts at{" "}
          <code>{plain(stepKey)}</code>, with all that came before that step and the workflow as it
          is now. This run stays as it is.
        </p>
        {takesInput && (
          <TextField
            label="New input for the step (optional)"
            text={input}
            rows={3}
          />
        )}
        {hasConversation && (
          <Checkbox
            label="Begin a new conversation"
            isChecked={isFresh.value}
            onChange={(isChecked) => isFresh.value = isChecked}
          />
        )}
        <Refusal error={fork.error} isRisky={isRisky} />
        <div class="row">
          {isRisky
            ? (
              <ConsentButton action={fork}>
                Run those steps again
              </ConsentButton>
            )
            : (
              <button type="submit" class="button primary push" disabled={fork.isBusy}>
                Fork run
              </button>
            )}
        </div>
      </Form>
    </Dialog>
  );
}

export function ForkLinks({ overview }: { overview: Overview }): JSX.Element {
  const { run: { forked_from: origin }, forks, fork_notes: notes } = overview;
  return (
    <>
      {origin && (
        <div class="notice grey">
          <div class="stack">
            <p>
              Forked from run{" "}
              <a class="mono" href={href(["runs", origin.run_id], { step: origin.step_key })}>
                {shortId(origin.run_id)}
              </a>{" "}
              at <code>{plain(origin.step_key)}</code>
            </p>
            {notes.map((note) => <p key={note} class="muted">{plain(note)}</p>)}
          </div>
        </div>
      )}
      {forks.length > 0 && (
        <div class="notice grey">
          <p>
            Forks: {forks.map(({ run_id: id, step_key: stepKey }, index) => (
              <span key={id}>
                {index > 0 && ", "}
                <a class="mono" href={href(["runs", id])}>{shortId(id)}</a> at{" "}
                <code>{plain(stepKey)}</code>
              </span>
            ))}
          </p>
        </div>
      )}
    </>
  );
}
