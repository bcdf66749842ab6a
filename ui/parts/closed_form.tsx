import type { ComponentChildren, JSX } from "preact";
import type { Draft } from "../api/drafts.ts";
import { Code } from "../text/code.tsx";
import { Icon } from "./icon.tsx";

interface ClosedFormProps {
  draft: Draft;
  /** How the ask or the wait ended. */
  children: ComponentChildren;
}

/** Takes the place of a form that can no longer be sent, and keeps what was typed into it. */
export function ClosedForm({ draft, children }: ClosedFormProps): JSX.Element {
  const text = draft.text.value;
  return (
    <div class="stack">
      <div class="notice amber wrap" role="status">
        <Icon name="warning" />
        {children}
        {draft.isInUse && (
          <button type="button" class="button" onClick={() => draft.discard()}>
            {text ? "Discard my draft" : "Dismiss"}
          </button>
        )}
      </div>
      {text && (
        <>
          <p class="muted">Your draft</p>
          <Code text={text} />
        </>
      )}
    </div>
  );
}
