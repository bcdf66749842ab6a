import { type Signal, signal } from "@preact/signals";
import type { ComponentChildren, JSX } from "preact";
import { useId, useLayoutEffect } from "preact/hooks";
import type { KeyScope } from "../../protocol/key_scopes.ts";
import { detailOf, may } from "../api/client.ts";
import type { Draft } from "../api/drafts.ts";
import { streamState } from "../api/live.ts";
import { Code } from "../text/code.tsx";
import { messageOf } from "../text/plain.ts";
import { InvalidFieldError } from "../text/typed_number.ts";
import { Icon } from "./icon.tsx";

/** Longer than the gap in a slow double click. */
const PAUSE_MS = 600;

interface FormProps {
  class?: string;
  onSubmit(): void;
  children: ComponentChildren;
}

export function Form({ onSubmit, ...rest }: FormProps): JSX.Element {
  const submit = (event: Event) => {
    event.preventDefault();
    onSubmit();
  };
  return <form {...rest} onSubmit={submit} />;
}

interface FieldProps {
  label: string;
  hint?: string;
  error?: unknown;
  children(
    control: { id: string; "aria-describedby": string; "aria-invalid": boolean },
  ): JSX.Element;
}

export function Field({ label, hint, error, children }: FieldProps): JSX.Element {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, "aria-describedby": `${id}-notes`, "aria-invalid": error !== undefined })}
      <div id={`${id}-notes`}>
        <FieldError error={error} />
        {hint && <p class="hint">{hint}</p>}
      </div>
    </div>
  );
}

export function FieldError({ error }: { error: unknown }): JSX.Element | null {
  return error === undefined ? null : <p class="field-error" role="alert">{messageOf(error)}</p>;
}

/** The field that an error names, whether the page or the daemon raised it. */
export function invalidField(error: unknown): unknown {
  return error instanceof InvalidFieldError ? error.field : detailOf(error, "field");
}

/** Why nothing can be sent just now, if that is so. */
export function whyCannotSend(scope: KeyScope): string | undefined {
  if (!may(scope)) return `Your key lacks the ${scope} scope.`;
  return streamState.value.state === "lost" ? "You can send once the daemon is back." : undefined;
}

interface TextFieldProps {
  label: string;
  text: Signal<string>;
  /** With it, the field takes several lines. */
  rows?: number;
  inputMode?: "decimal" | "numeric";
  placeholder?: string;
  hint?: string;
  error?: unknown;
}

export function TextField({ label, text, hint, error, ...rest }: TextFieldProps): JSX.Element {
  const attributes = {
    ...rest,
    value: text.value,
    onInput: (event: { currentTarget: { value: string } }) =>
      text.value = event.currentTarget.value,
  };
  return (
    <Field label={label} hint={hint} error={error}>
      {(control) =>
        rest.rows
          ? <textarea {...control} {...attributes} />
          : <input {...control} {...attributes} />}
    </Field>
  );
}

interface CheckboxProps {
  label: string;
  isChecked: boolean;
  onChange(isChecked: boolean): void;
}

export function Checkbox({ label, isChecked, onChange }: CheckboxProps): JSX.Element {
  return (
    <label class="row check">
      <input
        type="checkbox"
        checked={isChecked}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      {label}
    </label>
  );
}

const isPaused = signal(false);
let pauseTimer: ReturnType<typeof setTimeout> | undefined;

interface SendButtonProps {
  class: string;
  disabled?: boolean;
  /** Without it, the button submits its form. */
  onClick?(): void;
  children: ComponentChildren;
}

/**
 * For an act that cannot be undone. When one such button comes or goes, another may move under the
 * pointer, so all of them are disabled for a moment, and no click hits a button that just arrived.
 */
export function SendButton({ disabled, ...rest }: SendButtonProps): JSX.Element {
  useLayoutEffect(() => {
    pause();
    return pause;
  }, []);
  return (
    <button
      {...rest}
      type={rest.onClick ? "button" : "submit"}
      disabled={disabled || isPaused.value}
    />
  );
}

function pause(): void {
  isPaused.value = true;
  clearTimeout(pauseTimer);
  pauseTimer = setTimeout(() => isPaused.value = false, PAUSE_MS);
}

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
