import type { JSX } from "preact";
import { useCallback, useRef } from "preact/hooks";
import type { Overview } from "../../protocol/replies/console.ts";
import type { RunEvent } from "../../protocol/replies/runs.ts";
import { useResource } from "../api/resource.ts";
import { DownloadButton } from "../parts/buttons.tsx";
import { Facts } from "../parts/facts.tsx";
import { Search } from "../parts/list_controls.tsx";
import { VirtualList } from "../parts/virtual_list.tsx";
import { InspectorPanel, Split } from "../parts/split.tsx";
import { EmptyState, Loaded } from "../parts/states.tsx";
import { ExactTime } from "../parts/time.tsx";
import { hrefWith, pageLocation, replace } from "../shell/router.ts";
import { Value } from "../text/code.tsx";
import { plural } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { fillView, findMore, type JournalRows, readEvents, wholeJournal } from "./journal_rows.ts";

const CLOCK = new Intl.DateTimeFormat("en-GB", {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
});

const NO_ROWS: JournalRows = { byIndex: new Map(), hasMore: true };

export function Journal(
  { overview: { run, last_seq: lastSeq } }: { overview: Overview },
): JSX.Element {
  const runId = run.run_id;
  const { q, seq } = pageLocation.value.params;
  const view = useRef({ first: 0, end: 0 });
  const rows = useResource<JournalRows>(async (shown = NO_ROWS) => {
    if (!q) return await fillView(runId, shown, view.current);
    return shown === NO_ROWS || view.current.end >= shown.byIndex.size
      ? await findMore(runId, shown, q)
      : shown;
  }, [q]);
  const onShown = useCallback((first: number, end: number) => {
    view.current = { first, end };
    rows.refresh();
  }, [rows, lastSeq]);
  const { byIndex, hasMore } = rows.data.value ?? NO_ROWS;
  const rowCount = q ? byIndex.size : lastSeq + 1;
  const index = q
    ? [...byIndex.values()].findIndex((event) => `${event.seq}` === seq)
    : Number(seq ?? -1);
  return (
    <Split
      inspector={seq
        ? <EventInspector runId={runId} seq={Number(seq)} />
        : <EmptyState icon="search" title="Choose an event to see all of it" />}
      onDismiss={seq ? () => replace(hrefWith({ seq: undefined })) : undefined}
    >
      <div class="strip">
        <Search label="Search the journal" />
        <span class="muted push">
          {q && hasMore && "The first "}
          {q ? plural(rowCount, "match", "matches") : plural(rowCount, "event")}
        </span>
        <DownloadButton name={`${runId}.jsonl`} load={() => wholeJournal(runId)}>
          Download
        </DownloadButton>
      </div>
      <div class="fill">
        <Loaded from={rows}>
          {() =>
            rowCount === 0 ? <EmptyState icon="search" title="No events match" /> : (
              <VirtualList
                key={q}
                role="listbox"
                label="Events"
                rowCount={rowCount}
                selected={{ index, key: seq }}
                followsTail={!q}
                onShown={onShown}
                onSelect={(chosen) =>
                  replace(hrefWith({ seq: q ? byIndex.get(chosen)?.seq : chosen }))}
                row={(shown, attributes) => (
                  <div key={shown} {...attributes} class="event" role="option">
                    <span class="muted">{byIndex.get(shown)?.seq ?? shown}</span>
                    <EventCells event={byIndex.get(shown)} />
                  </div>
                )}
              />
            )}
        </Loaded>
      </div>
    </Split>
  );
}

function EventCells({ event }: { event?: RunEvent }): JSX.Element | null {
  if (!event) return null;
  const { preview, ...fields } = event.payload;
  const gist = preview ??
    Object.entries(fields).map(([name, value]) => `${name}=${JSON.stringify(value)}`).join(" ");
  return (
    <>
      <time class="muted" dateTime={event.at}>{CLOCK.format(new Date(event.at))}</time>
      <span class={/fail|error/.test(event.kind) ? "clip red" : "clip"}>{event.kind}</span>
      <span class="clip muted">{plain(String(gist))}</span>
    </>
  );
}

function EventInspector({ runId, seq }: { runId: string; seq: number }): JSX.Element {
  const page = useResource(() => readEvents(runId, { after: seq - 1, limit: 1 }), [seq]);
  return (
    <Loaded from={page}>
      {({ events: [event] }) =>
        event && (
          <InspectorPanel title={event.kind}>
            <Facts of={{ Number: `${event.seq}`, At: <ExactTime at={event.at} /> }} />
            <Value value={event.payload} />
          </InspectorPanel>
        )}
    </Loaded>
  );
}
