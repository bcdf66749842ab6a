import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import type { Misfit } from "../../core/base/json_schema.ts";
import type { InboxAsk } from "../../protocol/replies/asks.ts";
import { useAction } from "../api/action.ts";
import { detailOf } from "../api/client.ts";
import type { Draft } from "../api/drafts.ts";
import { FieldError, Form, SendButton, TextField } from "../parts/form.tsx";
import { When } from "../parts/time.tsx";
import { plain } from "../text/plain.ts";
import type { Answer } from "./answer.ts";
import { chooseFiles, DropZone, invalidZone, lostFiles, problemWith, zonesOf } from "./uploads.tsx";
import { useValueInput } from "./value_input.tsx";

interface AnswerFormProps {
  ask: InboxAsk;
  draft: Draft;
  /** Why nothing can be sent just now, if that is so. */
  disabledReason?: string;
  send(answer: Answer, onProgress: (fraction: number) => void): Promise<void>;
}

export function AnswerForm({ ask, draft, disabledReason, send }: AnswerFormProps): JSX.Element {
  const zones = zonesOf(ask);
  const progress = useSignal(0);
  const wasTried = useSignal(false);
  const valueInput = useValueInput(ask.schema, draft);
  const filesIn = (field: string) => draft.files.value.get(field) ?? [];
  const hasProblem = zones.some((zone) => problemWith(zone, filesIn(zone.field)));
  const hasFiles = zones.some(({ field }) => filesIn(field).length > 0);
  const takesComment = ask.choices || valueInput;
  const isEmpty = !takesComment && !hasFiles && draft.text.value.trim() === "";

  const answer = useAction(async (choice?: string) => {
    wasTried.value = true;
    const entered = valueInput ? valueInput.read() : { value: undefined };
    if (disabledReason || hasProblem || !entered) return;
    progress.value = 0;
    const sent = {
      choice,
      response: draft.text.value,
      value: entered.value,
      files: draft.files.value,
    };
    await send(sent, (fraction) => progress.value = fraction).catch((error: unknown) => {
      const misfits = detailOf(error, "misfits");
      if (!valueInput || !misfits) throw error;
      valueInput.show(misfits as Misfit[]);
    });
  });
  const submit = () => {
    // With choices, Ctrl+Enter has no way to know which one is meant.
    if (ask.choices) return;
    if (isEmpty) wasTried.value = true;
    else answer.run();
  };
  const faulty = detailOf(answer.error, "constraint") && invalidZone(zones, answer.error);
  const isBlocked = answer.isBusy || disabledReason !== undefined;
  const lost = lostFiles(draft);
  return (
    <Form class="answer stack" onSubmit={submit}>
      {lost && (
        <p class="notice amber" role="status">
          A browser does not keep files over a reload. Choose again: {plain(lost)}
        </p>
      )}
      {zones.map((zone) => (
        <DropZone
          key={zone.field}
          zone={zone}
          files={filesIn(zone.field)}
          error={zone === faulty
            ? answer.error
            : wasTried.value || filesIn(zone.field).length > 0
            ? problemWith(zone, filesIn(zone.field))
            : undefined}
          onChange={(files) => {
            chooseFiles(draft, zone, files);
            answer.clearError();
          }}
        />
      ))}
      {valueInput?.fields}
      <TextField
        label={takesComment ? "Comment (optional)" : "Your answer"}
        text={draft.text}
        rows={2}
      />
      {!faulty && <FieldError error={answer.error} />}
      {answer.isBusy && hasFiles && <progress aria-label="Upload" value={progress.value} />}
      {/* On a phone this row moves when the text loses the focus, so a press would miss its button. */}
      <div class="row wrap send" onMouseDown={(event) => event.preventDefault()}>
        {ask.choices?.map((choice) => (
          <SendButton
            key={choice}
            class="button choice"
            disabled={isBlocked}
            onClick={() => answer.run(choice)}
          >
            {plain(choice)}
          </SendButton>
        )) ?? <SendButton class="button primary" disabled={isBlocked}>Send</SendButton>}
        <p class="hint">{disabledReason ?? <Deadline ask={ask} />}</p>
      </div>
      {wasTried.value && isEmpty && !hasProblem && (
        <div class="notice amber wrap" role="alert">
          <p>Your answer is empty.</p>
          <SendButton class="button" disabled={isBlocked} onClick={() => answer.run()}>
            Send it empty
          </SendButton>
        </div>
      )}
    </Form>
  );
}

function Deadline({ ask }: { ask: InboxAsk }): JSX.Element {
  if (!ask.timeout_at) return <>The run waits for as long as it takes.</>;
  return (
    <>
      With no answer <When at={ask.timeout_at} />, the run {ask.timeout_next
        ? (
          <>
            goes on to <code>{plain(ask.timeout_next)}</code>
          </>
        )
        : ask.agent_id
        ? "fails"
        : "stops waiting"}.
    </>
  );
}
