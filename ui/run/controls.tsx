import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import type { OverviewRun } from "../../protocol/replies/console.ts";
import { useAction } from "../api/action.ts";
import { client, detailOf, path, post } from "../api/client.ts";
import { Dialog, DialogButton } from "../parts/dialog.tsx";
import {
  FieldError,
  Form,
  invalidField,
  SendButton,
  TextField,
  whyCannotSend,
} from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { go, href } from "../shell/router.ts";
import { RENAME_ADVICE } from "../text/advice.ts";
import { messageOf } from "../text/plain.ts";
import { parseAmount, parseCount } from "../text/typed_number.ts";

const CANCEL_WORDS = {
  button: "Cancel",
  title: "Cancel this run?",
  text:
    "Its steps are stopped, its asks withdrawn, and the runs that it started are cancelled too.",
  confirm: "Cancel run",
};
const STOP_CLEANUP_WORDS = {
  button: "Stop clean-up",
  title: "Stop the clean-up?",
  text: "The run ends at once. What its clean-up has not yet released stays as it is.",
  confirm: "Stop it now",
};

export function CancelButton({ run }: { run: OverviewRun }): JSX.Element {
  const isCleaningUp = run.cleanup?.ending !== undefined;
  // The key closes an open dialog, so that consent to a cancel never stops a clean-up.
  return <StopButton key={isCleaningUp} runId={run.run_id} isForced={isCleaningUp} />;
}

function StopButton({ runId, isForced }: { runId: string; isForced: boolean }): JSX.Element {
  const words = isForced ? STOP_CLEANUP_WORDS : CANCEL_WORDS;
  const isOpen = useSignal(false);
  const close = () => isOpen.value = false;
  const cancel = useAction(() =>
    post(path`/v1/api/runs/${runId}/cancel`, { force: isForced }).then(close)
  );
  const disabledReason = whyCannotSend("execute");
  return (
    <>
      <button
        type="button"
        class="button"
        disabled={!!disabledReason}
        title={disabledReason}
        onClick={() => isOpen.value = true}
      >
        <Icon name="stopped" />
        <span>{words.button}</span>
      </button>
      {isOpen.value && (
        <Dialog title={words.title} onClose={close}>
          <p>{words.text}</p>
          <FieldError error={cancel.error} />
          <div class="row">
            <button type="button" class="button push" onClick={close}>Keep running</button>
            <button
              type="button"
              class="button danger"
              disabled={cancel.isBusy}
              onClick={() => cancel.run()}
            >
              {words.confirm}
            </button>
          </div>
        </Dialog>
      )}
    </>
  );
}

export function DeleteButton({ run }: { run: OverviewRun }): JSX.Element {
  return (
    <DialogButton scope="admin" dialog={(onClose) => <DeleteDialog run={run} onClose={onClose} />}>
      <Icon name="trash" />
      <span>Delete</span>
    </DialogButton>
  );
}

function DeleteDialog({ run, onClose }: { run: OverviewRun; onClose(): void }): JSX.Element {
  const remove = useAction(async () => {
    await client.peek().request("DELETE", path`/v1/api/runs/${run.run_id}`);
    go(href(["runs"]));
  });
  return (
    <Dialog title="Delete this run?" onClose={onClose}>
      <p>It goes for good, with its children, files and trace. Its spend stays counted.</p>
      <FieldError error={remove.error} />
      <div class="row">
        <button type="button" class="button push" onClick={onClose}>Keep it</button>
        <button
          type="button"
          class="button danger"
          disabled={remove.isBusy}
          onClick={() => remove.run()}
        >
          Delete run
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
          <label class="row check">
            <input
              type="checkbox"
              checked={isFresh.value}
              onChange={({ currentTarget }) => isFresh.value = currentTarget.checked}
            />
            Go on in a new conversation
          </label>
        )}
        {mayBeRenamed && (
          <p class="notice amber">
            The code no longer reaches an at_most_once step that has run. If it was renamed, say so
            in the workflow's <code>renamed</code> option first, or its effect will happen twice.
          </p>
        )}
        {isRisky
          ? <p class="notice amber verbatim" role="alert">{messageOf(retry.error)}</p>
          : <FieldError error={errorAt()} />}
        <div class="row">
          {/* Consent has a button of its own, so that no repeated click or Enter gives it. */}
          {mayBeRenamed && (
            <SendButton
              class="button danger"
              disabled={retry.isBusy}
              onClick={() => retry.run(true)}
            >
              They are different steps
            </SendButton>
          )}
          {isRisky
            ? (
              <SendButton
                class="button danger"
                disabled={retry.isBusy}
                onClick={() => retry.run(true)}
              >
                {reason === "cleaned_up" ? "Go on as it is" : "Run that step again"}
              </SendButton>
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
