// The controls of a list. The search, the filters and the page are kept in the URL.

import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { Page } from "../../protocol/fields.ts";
import { hrefWith, pageLocation, replace } from "../shell/router.ts";
import { plural } from "../text/format.ts";
import { Icon } from "./icon.tsx";

const SEARCH_PAUSE_MS = 250;
/** Past this many, the button no longer counts them. */
export const MAX_NEW_ROWS = 100;

/** Writes `q` once the user pauses. */
export function Search({ label }: { label: string }): JSX.Element {
  const inUrl = pageLocation.value.params.q ?? "";
  const typed = useSignal(inUrl);
  const pause = useRef<ReturnType<typeof setTimeout> | undefined>(undefined);
  useLayoutEffect(() => void (typed.value = inUrl), [inUrl]);
  useEffect(() => () => clearTimeout(pause.current), []);
  const type = (text: string) => {
    typed.value = text;
    clearTimeout(pause.current);
    const search = () => replace(hrefWith({ q: text, cursor: undefined }));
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

export function Filter({ label, param, options }: FilterProps): JSX.Element {
  return (
    <select
      aria-label={label}
      value={pageLocation.value.params[param] ?? options[0]?.[0]}
      onChange={(event) =>
        replace(hrefWith({ [param]: event.currentTarget.value, cursor: undefined }))}
    >
      {options.map(([value, name]) => <option key={value} value={value}>{name}</option>)}
    </select>
  );
}

/** The cursor is in the URL, so the browser's Back is the way to the page before. */
export function Pager({ page }: { page: Page }): JSX.Element | null {
  const isFirst = !pageLocation.value.params.cursor;
  if (isFirst && !page.has_more) return null;
  return (
    <nav class="pager" aria-label="Pages">
      {!isFirst && <a class="button" href={hrefWith({ cursor: undefined })}>First page</a>}
      {page.has_more && (
        <a class="button" href={hrefWith({ cursor: page.next_cursor })}>
          Next page<Icon name="right" />
        </a>
      )}
    </nav>
  );
}

/** New rows wait behind this button, so that no row moves under the pointer. */
export function NewRowsButton(
  { amount, noun, onShow }: { amount: number; noun: string; onShow(): void },
): JSX.Element | null {
  if (amount === 0) return null;
  return (
    <button type="button" class="button primary" onClick={onShow}>
      <Icon name="up" />
      {amount < MAX_NEW_ROWS ? plural(amount, `new ${noun}`) : `${MAX_NEW_ROWS}+ new ${noun}s`}
    </button>
  );
}
