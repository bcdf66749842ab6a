// The files that an ask accepts. The page checks sizes and counts, and the daemon checks types.

import type { InboxAsk } from "../../protocol/replies/asks.ts";
import { detailOf } from "../api/client.ts";
import type { Draft } from "../api/drafts.ts";
import { bytes, plural } from "../text/format.ts";

/** A slot, or the bucket. */
export interface Zone {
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

export function describeLimits(zone: Zone): string {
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
export function withFreeName(file: File, { takenNames }: Zone): File {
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
