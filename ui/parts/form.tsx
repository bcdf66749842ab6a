import { useSignal } from "@preact/signals";
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useId, useLayoutEffect, useRef } from "preact/hooks";
import { may } from "../api/client.ts";
import { link } from "../api/live.ts";
import { recall, remember } from "../api/storage.ts";
import type { Scope } from "../api/types.ts";
import { hrefWith, place, replace } from "../shell/router.ts";
import { messageOf } from "../text/plain.ts";
import { Icon } from "./icon.tsx";

const SEARCH_PAUSE_MS = 250;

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

/** Why nothing can be sent just now, if that is so. */
export function obstacleTo(scope: Scope): string | undefined {
  if (!may(scope)) return `Your key lacks the ${scope} scope.`;
  return link.value.state === "lost" ? "You can send once the daemon is back." : undefined;
}

/** Text that outlasts a reload until it is set to nothing. */
export function useDraft(name: string): [string, (text: string) => void] {
  const draft = useSignal(recall(`draft.${name}`));
  return [draft.value, (text) => remember(`draft.${name}`, draft.value = text)];
}

export function parseJson(text: string): unknown {
  try {
    return text.trim() === "" ? undefined : JSON.parse(text);
  } catch (error) {
    throw new Error(`This is not JSON; plain text needs double quotes. ${messageOf(error)}`);
  }
}

/** Writes a parameter of the URL once the user pauses. */
export function Search({ label, param = "q" }: { label: string; param?: string }): JSX.Element {
  const inUrl = place.value.params[param] ?? "";
  const typed = useSignal(inUrl);
  const pause = useRef<ReturnType<typeof setTimeout> | undefined>(undefined);
  useLayoutEffect(() => void (typed.value = inUrl), [inUrl]);
  useEffect(() => () => clearTimeout(pause.current), []);
  const type = (text: string) => {
    typed.value = text;
    clearTimeout(pause.current);
    const search = () => replace(hrefWith({ [param]: text, cursor: undefined }));
    pause.current = setTimeout(search, SEARCH_PAUSE_MS);
  };
  return (
    <label class="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={typed.value}
        onInput={(event) => type(event.currentTarget.value)}
      />
    </label>
  );
}

interface FilterProps {
  label: string;
  param: string;
  options: (readonly [value: string, name: string])[];
}

/** A choice that lives in the URL. */
export function Filter({ label, param, options }: FilterProps): JSX.Element {
  return (
    <select
      aria-label={label}
      value={place.value.params[param] ?? options[0]?.[0]}
      onChange={(event) =>
        replace(hrefWith({ [param]: event.currentTarget.value, cursor: undefined }))}
    >
      {options.map(([value, name]) => <option key={value} value={value}>{name}</option>)}
    </select>
  );
}
