// What a screen shows while it has no content: loading, empty and failed.

import type { ComponentChildren, JSX } from "preact";
import { ApiError } from "../../sdk/mod.ts";
import { streamState } from "../api/live.ts";
import type { Resource } from "../api/resource.ts";
import { href, pageLocation } from "../shell/router.ts";
import { messageOf } from "../text/plain.ts";
import { Icon, type IconName } from "./icon.tsx";

export function Skeleton({ rows = 6 }: { rows?: number }): JSX.Element {
  return (
    <div class="skeleton" role="status" aria-label="Loading">
      {Array.from({ length: rows }, (_, index) => <div key={index} />)}
    </div>
  );
}

export function EmptyState(
  { icon, title, children }: { icon: IconName; title: string; children?: ComponentChildren },
): JSX.Element {
  return (
    <div class="blank">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function NoMatches({ what }: { what: string }): JSX.Element {
  return (
    <EmptyState icon="search" title={`No ${what} match`}>
      <a class="button" href={href(pageLocation.value.segments)}>Clear filters</a>
    </EmptyState>
  );
}

export function ErrorNotice({ error, onRetry }: { error: unknown; onRetry(): void }): JSX.Element {
  return (
    <div class="notice red problem" role="alert">
      <Icon name="warning" />
      <p class="verbatim">{messageOf(error)}</p>
      <button type="button" class="button" onClick={() => onRetry()}>Retry</button>
    </div>
  );
}

interface LoadedProps<Data> {
  from: Resource<Data>;
  rows?: number;
  children(data: Data): ComponentChildren;
}

/** A refresh's error is shown above the older data, unless the outage banner already says why. */
export function Loaded<Data>({ from, rows, children }: LoadedProps<Data>): JSX.Element {
  const data = from.data.value;
  const isOutage = streamState.value.state === "lost" && !(from.error.value instanceof ApiError);
  const error = isOutage ? undefined : from.error.value;
  return (
    <>
      {error !== undefined && <ErrorNotice error={error} onRetry={from.refresh} />}
      {data !== undefined ? children(data) : error === undefined && <Skeleton rows={rows} />}
    </>
  );
}
