// Cancelling, retrying or deleting all the runs that the list's filters choose. A dry run comes first.

import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Status } from "../../protocol/fields.ts";
import type { BulkPage } from "../../protocol/replies/bulk.ts";
import type { BulkAction } from "../../protocol/requests/bulk.ts";
import { useAction } from "../api/action.ts";
import { post, project } from "../api/client.ts";
import { useResource } from "../api/resource.ts";
import { Dialog, DialogButton } from "../parts/dialog.tsx";
import { FieldError } from "../parts/form.tsx";
import { Loaded } from "../parts/states.tsx";
import { href } from "../shell/router.ts";
import { count, plural, shortId } from "../text/format.ts";
import { plain } from "../text/plain.ts";

const MAX_PREVIEWED = 2000;
const MAX_LISTED = 20;

const WORDS = {
  cancel: {
    verb: "Cancel",
    past: "cancelled",
    effect: "Their steps are stopped, their asks withdrawn, and their children cancelled too.",
  },
  retry: {
    verb: "Retry",
    past: "retried",
    effect: "Each goes on from its unfinished steps, and may spend what is left of its budget.",
  },
  delete: {
    verb: "Delete",
    past: "deleted",
    effect: "They go for good, with their children, files and traces. Their spend stays counted.",
  },
};

const ACTIONS_BY_STATUS: Record<Status, BulkAction[]> = {
  running: ["cancel"],
  succeeded: ["delete"],
  failed: ["retry", "delete"],
  timed_out: ["retry", "delete"],
  cancelled: ["retry", "delete"],
};

interface Choice {
  status: Status;
  workflow?: string;
}

interface BulkProps extends Choice {
  /** Called when the dialog closes, if it has changed any run. */
  onChanged(): void;
}

export function BulkButtons({ onChanged, ...choice }: BulkProps): JSX.Element {
  return (
    <>
      {ACTIONS_BY_STATUS[choice.status].map((action) => (
        <DialogButton
          key={`${action} ${choice.status} ${choice.workflow}`}
          scope={action === "delete" ? "admin" : "execute"}
          dialog={(onClose) => <BulkDialog {...{ action, choice, onClose, onChanged }} />}
        >
          {WORDS[action].verb} all
        </DialogButton>
      ))}
    </>
  );
}

/** Gives the account so far after each page. */
async function* actOnRuns(
  action: BulkAction,
  { status, workflow }: Choice,
  first: { dry_run: boolean; before?: string },
): AsyncGenerator<BulkPage> {
  const filter = { project: project.value, definition_id: workflow || undefined, status, ...first };
  let soFar: BulkPage | undefined;
  do {
    const next = soFar && { before: soFar.before, cursor: soFar.page.next_cursor };
    const page: BulkPage = await post(`/v1/api/bulk/${action}`, { ...filter, ...next });
    soFar = {
      ...page,
      done: [...soFar?.done ?? [], ...page.done],
      refused: [...soFar?.refused ?? [], ...page.refused],
      note: page.note ?? soFar?.note,
    };
    yield soFar;
  } while (soFar.page.has_more);
}

interface DialogProps extends Pick<BulkProps, "onChanged"> {
  action: BulkAction;
  choice: Choice;
  onClose(): void;
}

function BulkDialog({ action, choice, onClose, onChanged }: DialogProps): JSX.Element {
  const { verb, past, effect } = WORDS[action];
  const outcome = useSignal<BulkPage | undefined>(undefined);
  const isClosed = useRef(false);
  useEffect(() => () => {
    isClosed.current = true;
    if (outcome.peek()) onChanged();
  }, []);

  const preview = useResource<BulkPage>(async (shown) => {
    if (shown) return shown;
    let last!: BulkPage;
    for await (last of actOnRuns(action, choice, { dry_run: true })) {
      if (isClosed.current || last.done.length + last.refused.length >= MAX_PREVIEWED) break;
    }
    return last;
  }, []);
  const act = useAction(async (before: string) => {
    for await (const soFar of actOnRuns(action, choice, { dry_run: false, before })) {
      outcome.value = soFar;
      if (isClosed.current) break;
    }
  });

  const which = [
    choice.status.replace("_", " "),
    "runs",
    choice.workflow && `of ${choice.workflow}`,
  ];
  const isOver = outcome.value !== undefined && !act.isBusy;
  return (
    <Dialog title={`${verb} all ${plain(which.join(" ").trim())}?`} onClose={onClose}>
      <Loaded from={preview} rows={3}>
        {(planned) => (
          <>
            <p>{effect}</p>
            <Account of={outcome.value ?? planned} past={past} />
            <FieldError error={act.error} />
            <div class="row">
              <button type="button" class="button push" onClick={onClose}>
                {act.isBusy ? "Stop" : isOver ? "Done" : "Leave them"}
              </button>
              {!isOver && (planned.done.length > 0 || planned.page.has_more) && (
                <button
                  type="button"
                  class={action === "retry" ? "button primary" : "button danger"}
                  disabled={act.isBusy}
                  onClick={() => act.run(planned.before)}
                >
                  {verb} {planned.page.has_more ? "them all" : plural(planned.done.length, "run")}
                </button>
              )}
            </div>
          </>
        )}
      </Loaded>
    </Dialog>
  );
}

function Account({ of, past }: { of: BulkPage; past: string }): JSX.Element {
  const { dry_run: isDryRun, done, refused, note, page } = of;
  const more = page.has_more ? isDryRun ? ", and there are more" : ", so far" : "";
  return (
    <>
      <p role="status">
        <b>
          {plural(done.length, "run")} {isDryRun && "would be "}
          {past}
          {refused.length > 0 && `, ${count(refused.length)} refused`}
          {more}.
        </b>
      </p>
      {isDryRun && <RunNames label={`To be ${past}`} runs={done} />}
      <RunNames label="Refused" runs={refused} />
      {refused.length > 0 && (
        <p class="hint">
          Open a refused run to see what can be done with it.
        </p>
      )}
      {note && <p class="notice amber verbatim">{plain(note)}</p>}
    </>
  );
}

type Named = BulkPage["done"][number] & { message?: string };

function RunNames({ label, runs }: { label: string; runs: Named[] }): JSX.Element | null {
  if (runs.length === 0) return null;
  return (
    <section class="stack tight">
      <h3>{label}</h3>
      <ul class="run-names">
        {runs.slice(0, MAX_LISTED).map((
          { run_id: id, title, definition_id: workflow, message },
        ) => (
          <li key={id}>
            <a class="row" href={href(["runs", id])}>
              <span class="clip">{plain(title ?? workflow)}</span>
              <span class="mono muted">{shortId(id)}</span>
            </a>
            {message && <span class="hint verbatim">{plain(message)}</span>}
          </li>
        ))}
        {runs.length > MAX_LISTED && (
          <li class="muted">and {count(runs.length - MAX_LISTED)} more</li>
        )}
      </ul>
    </section>
  );
}
