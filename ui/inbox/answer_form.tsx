import { type Signal, useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useAction } from "../api/action.ts";
import { detailOf, path, post, upload } from "../api/client.ts";
import type { Ask } from "../api/types.ts";
import { Field, FieldError, Form, obstacleTo } from "../parts/form.tsx";
import { When } from "../parts/time.tsx";
import { plain } from "../text/plain.ts";
import { DropZone } from "./drop_zone.tsx";
import { type Chosen, formOf, problemWith, zoneAtFault, zonesOf } from "./uploads.ts";

interface AnswerFormProps {
  ask: Ask;
  draft: string;
  onDraft(text: string): void;
  sending: Signal<"no" | "under_way" | "done">;
}

export function AnswerForm({ ask, draft, onDraft, sending }: AnswerFormProps): JSX.Element {
  const zones = zonesOf(ask);
  const chosen = useSignal<Chosen>(new Map());
  const progress = useSignal(0);
  const wasTried = useSignal(false);
  const obstacle = obstacleTo("execute");
  const filesIn = (field: string) => chosen.value.get(field) ?? [];

  const answer = useAction(async (choice?: string) => {
    wasTried.value = true;
    if (obstacle || zones.some((zone) => problemWith(zone, filesIn(zone.field)))) return;
    const fields = { choice, response: draft };
    const route = path`/runs/${ask.run_id}/asks/${ask.ask_id}`;
    progress.value = 0;
    sending.value = "under_way";
    try {
      if (zones.length === 0) await post(route, fields);
      else await upload(route, formOf(fields, chosen.value), (done) => progress.value = done);
    } catch (error) {
      sending.value = "no";
      throw error;
    }
    onDraft("");
    sending.value = "done";
  });
  const faulty = detailOf(answer.error, "constraint") && zoneAtFault(zones, answer.error);
  const isBlocked = answer.isBusy || obstacle !== undefined;
  return (
    // With choices, Ctrl+Enter has no way to know which one is meant.
    <Form class="answer stack" onSubmit={() => ask.choices || answer.run()}>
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
            chosen.value = new Map(chosen.value).set(zone.field, files);
            answer.clearError();
          }}
        />
      ))}
      <Field label={ask.choices ? "Comment (optional)" : "Your answer"}>
        {(control) => (
          <textarea
            {...control}
            rows={2}
            value={draft}
            onInput={(event) => onDraft(event.currentTarget.value)}
          />
        )}
      </Field>
      {!faulty && <FieldError error={answer.error} />}
      {answer.isBusy && zones.length > 0 && <progress aria-label="Upload" value={progress.value} />}
      <div class="row wrap send">
        {ask.choices?.map((choice) => (
          <button
            key={choice}
            type="button"
            class="button choice"
            disabled={isBlocked}
            onClick={() => answer.run(choice)}
          >
            {plain(choice)}
          </button>
        )) ?? <button type="submit" class="button primary" disabled={isBlocked}>Send</button>}
        <p class="hint">{obstacle ?? <Deadline ask={ask} />}</p>
      </div>
    </Form>
  );
}

function Deadline({ ask }: { ask: Ask }): JSX.Element {
  if (!ask.timeout_at) return <>The run waits for as long as it takes.</>;
  return (
    <>
      With no answer <When at={ask.timeout_at} />, the run {ask.timeout_next
        ? (
          <>
            goes on to <code>{plain(ask.timeout_next)}</code>
          </>
        )
        : "fails"}.
    </>
  );
}
