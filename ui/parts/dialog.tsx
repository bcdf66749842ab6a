import { useSignal } from "@preact/signals";
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { KeyScope } from "../../protocol/key_scopes.ts";
import { IconButton } from "./buttons.tsx";
import { whyCannotSend } from "./form.tsx";

interface DialogProps {
  title: string;
  onClose(): void;
  children: ComponentChildren;
}

/** The browser's own modal, which traps focus, closes on Esc and gives focus back. */
export function Dialog({ title, onClose, children }: DialogProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current!;
    element.showModal();
    element.focus();
    return () => element.close();
  }, []);
  return (
    <dialog ref={dialog} tabIndex={-1} aria-label={title} onClose={onClose}>
      <div class="stack">
        <div class="row spread">
          <h2>{title}</h2>
          <IconButton icon="close" label="Close" onClick={onClose} />
        </div>
        {children}
      </div>
    </dialog>
  );
}

interface DialogButtonProps {
  isPrimary?: boolean;
  scope?: KeyScope;
  dialog(onClose: () => void): JSX.Element;
  children: ComponentChildren;
}

/** Opens a dialog that acts on a run. It is disabled, with the reason, for one who may not. */
export function DialogButton(
  { isPrimary, scope = "execute", dialog, children }: DialogButtonProps,
): JSX.Element {
  const isOpen = useSignal(false);
  const disabledReason = whyCannotSend(scope);
  return (
    <>
      <button
        type="button"
        class={isPrimary ? "button primary" : "button"}
        disabled={!!disabledReason}
        title={disabledReason}
        onClick={() => isOpen.value = true}
      >
        {children}
      </button>
      {isOpen.value && dialog(() => isOpen.value = false)}
    </>
  );
}
