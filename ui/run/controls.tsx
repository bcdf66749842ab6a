import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import type { OverviewRun } from "../../protocol/replies/console.ts";
import { useAction } from "../api/action.ts";
import { client, detailOf, path, post } from "../api/client.ts";
import { Dialog, DialogButton } from "../parts/dialog.tsx";
import { Checkbox, FieldError, Form, invalidField, TextField } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { go, href } from "../shell/router.ts";
import { RENAME_ADVICE } from "../text/advice.ts";
import { parseAmount, parseCount } from "../text/typed_number.ts";
import { ConsentButton, Refusal } from "./consent.tsx";

interface Wording {
  title: string;
  text: string;
  decline: string;
  confirm: string;
}

const CANCEL: Wording = {
  title: "Cancel this run?",
  text:
    "Its steps are stopped, its asks withdrawn, and the runs that it started are cancelled too.",
  decline: "Keep running",
  confirm: "Cancel run",
};
const STOP_CLEANUP: Wording = {
  title: "Stop the clean-up?",
  text: "The run ends at once. What its clean-up has not yet released stays as it is.",
  decline: "Keep running",
  confirm: "Stop it now",
};
const DELETE: Wording = {
  title: "Delete this run?",
  text: "It goes for good, with its children, files and trace. Its spend stays counted.",
  decline: "Keep it",
  confirm: "Delete run",
};

export function CancelButton({ run }: { run: OverviewRun }): JSX.Element {
  const isCleaningUp = run.cleanup?.ending !== undefined;
  const cancel = () => post(path`/v1/api/runs/${run.run_id}/cancel`, { force: isCleaningUp });
  const wording = isCleaningUp ? STOP_CLEANUP : CANCEL;
  // The key closes an open dialog, so that consent to a cancel never stops a clean-up.
  return (
    <DialogButton
      key={isCleaningUp}
      dialog={(onClose) => <ConfirmDialog wording={wording} act={cancel} onClose={onClose} />}
    >
      <Icon name="stopped" />
      <span>{isCleaningUp ? "Stop clean-up" : "Cancel"}</span>
    </DialogButton>
  );
}

export function DeleteButton({ run }: { run: OverviewRun }): JSX.Element {
  async function remove(): Promise<void> {
    await client.peek().request("DELETE", path`/v1/api/runs/${run.run_id}`);
    go(href(["runs"]));
  }
  return (
    <DialogButton
      scope="admin"
      dialog={(onClose) => <ConfirmDialog wording={DELETE} act={remove} onClose={onClose} />}
    >
      <Icon name="trash" />
      <span>Delete</span>
    </DialogButton>
  );
}

function ConfirmDialog(
  { wording, act, onClose }: { wording: Wording; act(): Promise<unknown>; onClose(): void },
): JSX.Element {
  const action = useAction(() => act().then(onClose));
  return (
    <Dialog title={wording.title} onClose={onClose}>
      <p>{wording.text}</p>
      <FieldError error={action.error} />
      <div class="row">
        <button type="button" class="button push" onClick={onClose}>{wording.decline}</button>
        <button
          type="button"
          class="button danger"
          disabled={action.isBusy}
          onClick={() => action.run()}
        >
          {wording.confirm}
        </button>
      </div>
    </Dialog>
  );
}

export function RetryButton({ run }: { run: OverviewRun }): JSX.Element {
  return (
    <DialogButton isPrimary dialog={(onClose) => <RetryDialog run={run} onClose={onClose} />}>
      <Icon name="retry" />Retry
    </DialogButton>
  );
}

function RetryDialog({ run, onClose }: { run: OverviewRun; onClose(): void }): JSX.Element {
  const budget = useSignal("");
  const stepLimit = useSignal("");
  const isFresh = useSignal(false);
  const state = useSignal("");
  const retry = useAction(async (force: boolean) => {
    await post(path`/v1/api/runs/${run.run_id}/retry`, {
      max_cost_usd: parseAmount("max_cost_usd", budget.value),
      max_steps: parseCount("max_steps", stepLimit.value),
      force,
      fresh: isFresh.value,
      goto: state.value.trim() || undefined,
    });
    onClose();
  });
  const reason = detailOf(retry.error, "reason");
  const isRisky = reason === "outcome_unknown" || (reason === "cleaned_up" && !state.value.trim());
  // The daemon cannot refuse this retry, since only the code knows if the name has been put back.
  const mayBeRenamed = !isRisky && run.error?.includes(RENAME_ADVICE);
  const errorAt = (field?: string) => invalidField(retry.error) === field ? retry.error : undefined;
  return (
    <Dialog title="Retry this run?" onClose={onClose}>
      <Form class="stack" onSubmit={() => retry.run(false)}>
        <p>It goes on from its unfinished steps. Those that finished are not repeated.</p>
        {run.max_cost_usd !== undefined && (
          <TextField
            label="New budget in USD (optional)"
            text={budget}
            inputMode="decimal"
            placeholder={`${run.max_cost_usd}`}
            error={errorAt("max_cost_usd")}
          />
        )}
        {run.max_steps !== undefined && (
          <TextField
            label="New step limit (optional)"
            text={stepLimit}
            inputMode="numeric"
            placeholder={`${run.max_steps}`}
            error={errorAt("max_steps")}
          />
        )}
        {run.has_conversations && (
          <TextField
            label="Go on from another state (optional)"
            text={state}
            error={errorAt("goto")}
          />
        )}
        {run.has_conversations && (
          <Checkbox
            label="Go on in a new conversation"
            isChecked={isFresh.value}
            onChange={(isChecked) => isFresh.value = isChecked}
          />
        )}
        {mayBeRenamed && (
          <p class="notice amber">
            The code no longer reaches an at_most_once step that has run. If it was renamed, say so
            in the workflow's <code>renamed</code> option first, or its effect will happen twice.
          </p>
        )}
        <Refusal error={isRisky ? retry.error : errorAt()} isRisky={isRisky} />
        <div class="row">
          {mayBeRenamed && (
            <ConsentButton action={retry}>
              They are different steps
            </ConsentButton>
          )}
          {isRisky
            ? (
              <ConsentButton action={retry}>
                {reason === "cleaned_up" ? "Go on as it is" : "Run that step again"}
              </ConsentButton>
            )
            : (
              <button type="submit" class="button primary push" disabled={retry.isBusy}>
                Retry run
              </button>
            )}
        </div>
      </Form>
    </Dialog>
  );
}
