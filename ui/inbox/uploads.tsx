// The files that an ask accepts. The page checks sizes and counts, and the daemon checks types.

import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import type { InboxAsk } from "../../protocol/replies/asks.ts";
import { detailOf } from "../api/client.ts";
import type { Draft } from "../api/drafts.ts";
import { IconButton } from "../parts/buttons.tsx";
import { Field } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { bytes, plural } from "../text/format.ts";
import { plain } from "../text/plain.ts";

/** A slot, or the bucket. */
interface Zone {
  field: string;
  isSlot: boolean;
  types: string[];
  maxCount: number;
  maxFileBytes: number;
  maxTotalBytes: number;
  /** In lower case, as some file systems compare them. */
  takenNames: string[];
}

export function zonesOf(
  { file_affordance: files, upload_limits: limits, staged_files: shown = [] }: InboxAsk,
): Zone[] {
  const caps = {
    maxCount: limits?.max_count ?? Infinity,
    maxFileBytes: limits?.max_size_per_file ?? Infinity,
    maxTotalBytes: limits?.max_total_size ?? Infinity,
  };
  if (files?.mode === "bucket") {
    const takenNames = shown.map(({ name }) => name.toLowerCase());
    return [{
      ...caps,
      field: "files",
      isSlot: false,
      types: files.bucket?.mime ?? [],
      takenNames,
    }];
  }
  return (files?.slots ?? []).map(({ name, mime = [] }) => (
    { ...caps, field: name, isSlot: true, types: mime, maxCount: 1, takenNames: [] }
  ));
}

function describeLimits(zone: Zone): string {
  const types = zone.types.length > 0 ? zone.types.join(", ") : "Any type";
  if (zone.isSlot) return `${types} · up to ${bytes(zone.maxFileBytes)}`;
  return `${types} · up to ${plural(zone.maxCount, "file")} of ${bytes(zone.maxFileBytes)}, ` +
    `${bytes(zone.maxTotalBytes)} in all`;
}

export function problemWith(zone: Zone, files: File[]): string | undefined {
  if (zone.isSlot && files.length === 0) return "Choose a file: this one is required.";
  if (files.length > zone.maxCount) {
    return `That is too many. Remove ${plural(files.length - zone.maxCount, "file")}.`;
  }
  const large = files.find(({ size }) => size > zone.maxFileBytes);
  if (large) {
    return `${large.name} is over the limit of ${bytes(zone.maxFileBytes)}. Choose a smaller file.`;
  }
  if (files.reduce((sum, { size }) => sum + size, 0) > zone.maxTotalBytes) {
    return `Together these are over ${bytes(zone.maxTotalBytes)}. Remove one.`;
  }
}

export function invalidZone(zones: Zone[], refusal: unknown): Zone | undefined {
  if (detailOf(refusal, "constraint") === "input_not_pending") return undefined;
  if (zones.length === 1) return zones[0];
  return zones.find(({ field }) => field === detailOf(refusal, "field"));
}

/** A corrected copy of a file that the ask shows gets a name of its own, since both are kept. */
function withFreeName(file: File, { takenNames }: Zone): File {
  if (!takenNames.includes(file.name.toLowerCase())) return file;
  const name = file.name.replace(/(\.[^.]*)?$/, "-edited$1");
  return new File([file], name, { type: file.type });
}

export function chooseFiles(draft: Draft, zone: Zone, files: File[]): void {
  draft.files.value = new Map(draft.files.value).set(zone.field, files);
  const names = [...draft.files.value.values()].flat().map(({ name }) => name);
  draft.field("files").value = names.join(", ");
}

/** The names of the files that were chosen before the page was reloaded. */
export function lostFiles(draft: Draft): string {
  return draft.files.value.size === 0 ? draft.field("files").value : "";
}

interface DropZoneProps {
  zone: Zone;
  files: File[];
  error: unknown;
  onChange(files: File[]): void;
}

export function DropZone({ zone, files, error, onChange }: DropZoneProps): JSX.Element {
  const isHovered = useSignal(false);
  const take = (list: FileList | null | undefined) => {
    const added = [...list ?? []].map((file) => withFreeName(file, zone));
    if (added.length === 0) return;
    const kept = files.filter(({ name }) => !added.some((file) => file.name === name));
    onChange(zone.isSlot ? added : [...kept, ...added]);
  };
  // The daemon takes any text as any text type, so a picker's filter would hide valid files.
  const canFilter = zone.types.every((type) => /^image\/|^application\/pdf$/.test(type));
  return (
    <Field label={zone.isSlot ? plain(zone.field) : "Files"} error={error}>
      {(control) => (
        <>
          <div
            class={isHovered.value ? "drop hovered" : "drop"}
            onDragOver={(event) => {
              event.preventDefault();
              isHovered.value = true;
            }}
            onDragLeave={() => isHovered.value = false}
            onDrop={(event) => {
              event.preventDefault();
              isHovered.value = false;
              take(event.dataTransfer?.files);
            }}
          >
            <Icon name="upload" />
            <span>
              {zone.isSlot ? "Choose or drop a file" : "Choose or drop files"}
              <span class="hint">{plain(describeLimits(zone))}</span>
            </span>
            <input
              {...control}
              type="file"
              multiple={!zone.isSlot}
              accept={canFilter ? zone.types.join(",") : undefined}
              onChange={({ currentTarget }) => {
                take(currentTarget.files);
                currentTarget.value = "";
              }}
            />
          </div>
          {files.map((file) => (
            <div key={file.name} class="row chosen-file">
              <Icon name="file" />
              <span class="clip">{plain(file.name)}</span>
              <span class="muted nowrap push">{bytes(file.size)}</span>
              <IconButton
                icon="close"
                label={`Remove ${plain(file.name)}`}
                onClick={() => onChange(files.filter((other) => other !== file))}
              />
            </div>
          ))}
        </>
      )}
    </Field>
  );
}
