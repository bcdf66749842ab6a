// Moving a live run to its workflow as it is now. The dialog shows a dry run first.

import type { JSX } from "preact";
import type { OverviewRun } from "../../protocol/replies/console.ts";
import type { Moved } from "../../protocol/replies/runs.ts";
import { useAction } from "../api/action.ts";
import { path, post } from "../api/client.ts";
import { useResource } from "../api/resource.ts";
import { Dialog, DialogButton } from "../parts/dialog.tsx";
import { FieldError, SendButton } from "../parts/form.tsx";
import { plain } from "../text/plain.ts";

export function MoveButton({ run }: { run: OverviewRun }): JSX.Element {
  return (
    <DialogButton dialog={(onClose) => <MoveDialog run={run} onClose={onClose} />}>
      Move
    </DialogButton>
  );
}

function MoveDialog({ run, onClose }: { run: OverviewRun; onClose(): void }): JSX.Element {
  const route = path`/v1/api/runs/${run.run_id}/move`;
  const dryRun = useResource(() => post<Moved>(route, { dry_run: true }), [route]);
  const plan = dryRun.data.value;
  // The version that was shown, and not one that has been deployed since.
  const move = useAction(() => post(route, { version: plan?.to_version }).then(onClose));
  return (
    <Dialog title="Move this run to the workflow as it is now?" onClose={onClose}>
      <p>It goes on from where it is. Steps in flight finish as they began.</p>
      {plan && (
        <p>
          {run.has_versions && `From version ${plan.from_version} to ${plan.to_version}. `}
          {plan.changed.length > 0
            ? `Changed: ${plain(plan.changed.join(", "))}`
            : "No step has changed."}
        </p>
      )}
      {plan?.warnings.map((text) => <p key={text} class="notice amber">{plain(text)}</p>)}
      <FieldError error={move.error ?? dryRun.error.value} />
      <div class="row">
        <SendButton
          class="button primary push"
          disabled={!plan || move.isBusy}
          onClick={() => move.run()}
        >
          Move run
        </SendButton>
      </div>
    </Dialog>
  );
}
