// A run's changes to its workspace: on the Changes tab, for one step, and beside an ask.

import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { notesOn, withControlsShown } from "../../protocol/diff_text.ts";
import type { Diff, DiffFile } from "../../protocol/replies/diffs.ts";
import { get, getBlob, path } from "../api/client.ts";
import { useResource } from "../api/resource.ts";
import { DownloadButton } from "../parts/buttons.tsx";
import { Loaded } from "../parts/states.tsx";
import { count, plural } from "../text/format.ts";

const LINE_CLASSES: Record<string, string> = { "+": "added", "-": "removed" };

interface ChangesProps {
  runId: string;
  /** All that the run has changed, if neither is set. */
  of?: { at: string } | { step: string };
  /** What `/diff` and `/patch` are under, if not the run's own route. */
  route?: string;
  /** The changes are read again when it differs. */
  version?: string;
}

export function Changes(
  { runId, of, version, route = path`/v1/api/runs/${runId}` }: ChangesProps,
): JSX.Element {
  const query = `?${new URLSearchParams(of)}`;
  const diff = useResource(() => get<Diff>(`${route}/diff`, of), [runId, query]);
  const readVersion = useRef(version);
  useEffect(() => {
    if (readVersion.current !== version) diff.refresh();
    readVersion.current = version;
  }, [version]);
  const loadPatch = () => getBlob(`${route}/patch${query}`);
  return (
    <Loaded from={diff} rows={3}>
      {(found) =>
        found.file_count === 0
          ? <p class="muted">No files were changed.</p>
          : (
            <div class="changes stack">
              <div class="row spread wrap">
                <p>
                  {plural(found.file_count, "file")} changed <Counts of={found} />
                </p>
                <DownloadButton name={`${runId}.patch`} load={loadPatch}>Patch</DownloadButton>
              </div>
              {isPartial(found) && (
                <p class="notice amber">
                  Not all of it is shown
                  {found.files.length < found.file_count &&
                    `: ${
                      plural(found.file_count - found.files.length, "file")
                    } more are not listed`}
                  . The patch has everything.
                </p>
              )}
              {found.files.map((file) => <ChangedFile key={file.path} file={file} />)}
            </div>
          )}
    </Loaded>
  );
}

function isPartial({ files, file_count: fileCount }: Diff): boolean {
  return files.length < fileCount || files.some((file) => file.is_cut || file.is_binary);
}

function Counts({ of: { added, removed } }: { of: Diff | DiffFile }): JSX.Element {
  return (
    <span class="counts mono">
      {added > 0 && <span class="green">+{count(added)}</span>}
      {removed > 0 && <span class="red">−{count(removed)}</span>}
    </span>
  );
}

/** A file that is too long to show whole starts folded, so that it does not bury the others. */
function ChangedFile({ file }: { file: DiffFile }): JSX.Element {
  const isOpen = useSignal(!file.is_cut);
  return (
    <details open={isOpen.value} onToggle={(event) => isOpen.value = event.currentTarget.open}>
      <summary>
        <bdi class="mono path">{withControlsShown(file.path)}</bdi> <Counts of={file} />{" "}
        {withControlsShown(notesOn(file))}
      </summary>
      {isOpen.value && file.hunks && <div class="diff lines mono">{rowsOf(file.hunks)}</div>}
      {file.is_cut && <p class="muted">The rest of this file's changes are in the patch.</p>}
    </details>
  );
}

/** Each row has its line's number in the new file, or in the old one if the line was removed. */
function rowsOf(hunks: string): JSX.Element[] {
  let [oldLine, newLine] = [0, 0];
  return withControlsShown(hunks).slice(0, -1).split("\n").map((line, index) => {
    const starts = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (starts) [oldLine, newLine] = [Number(starts[1]), Number(starts[2])];
    if (starts || line.startsWith("\\")) return <div key={index} class="hunk">{line}</div>;
    const sign = line[0] ?? " ";
    const number = sign === "-" ? oldLine : newLine;
    if (sign !== "+") oldLine++;
    if (sign !== "-") newLine++;
    return <div key={index} class={LINE_CLASSES[sign]} data-line={number}>{line}</div>;
  });
}
