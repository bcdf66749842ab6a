import type { Signal } from "@preact/signals";
import type { ComponentChildren, JSX } from "preact";
import { useId } from "preact/hooks";
import { detailOf, may, type Scope } from "../api/client.ts";
import { streamState } from "../api/live.ts";
import { messageOf } from "../text/plain.ts";
import { InvalidFieldError } from "../text/typed_number.ts";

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
export function whyCannotSend(scope: Scope): string | undefined {
  if (!may(scope)) return `Your key lacks the ${scope} scope.`;
  return streamState.value.state === "lost" ? "You can send once the daemon is back." : undefined;
}

interface TextFieldProps {
  label: string;
  text: Signal<string>;
  inputMode?: "decimal" | "numeric";
  placeholder?: string;
  error?: unknown;
}

export function TextField(
  { label, text, error, ...rest }: TextFieldProps,
): JSX.Element {
  return (
    <Field label={label} error={error}>
      {(control) => (
        <input
          {...control}
          {...rest}
          value={text.value}
          onInput={(event) => text.value = event.currentTarget.value}
        />
      )}
    </Field>
  );
}
