// The daemon refuses an act that may repeat an effect, until it is sent again with `force`.

import type { ComponentChildren, JSX } from "preact";
import type { Action } from "../api/action.ts";
import { FieldError, SendButton } from "../parts/form.tsx";
import { messageOf } from "../text/plain.ts";

/** A refusal that consent can overcome is shown as a warning, and any other as an error. */
export function Refusal({ error, isRisky }: { error: unknown; isRisky: boolean }): JSX.Element {
  if (!isRisky) return <FieldError error={error} />;
  return <p class="notice amber verbatim" role="alert">{messageOf(error)}</p>;
}

/** Consent has a button of its own, so that no repeated click or Enter gives it. */
export function ConsentButton(
  { action, children }: { action: Action<[force: boolean]>; children: ComponentChildren },
): JSX.Element {
  return (
    <SendButton
      class="button danger"
      disabled={action.isBusy}
      onClick={() => action.run(true)}
    >
      {children}
    </SendButton>
  );
}
