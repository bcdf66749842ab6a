// Controls whose value lives in the URL.

import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { hrefWith, pageLocation, replace } from "../shell/router.ts";
import { Icon } from "./icon.tsx";

const SEARCH_PAUSE_MS = 250;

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
