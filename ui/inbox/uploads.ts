// What an ask takes. Sizes and counts are checked before anything is sent; types only the daemon knows.

import { detailOf } from "../api/client.ts";
import type { Ask } from "../api/types.ts";
import { bytes, plural } from "../text/format.ts";

/** A slot, or the bucket. */
export interface Zone {
  field: string;
  isSlot: boolean;
  types: string[];
  maxCount: number;
  maxFileBytes: number;
  maxTotalBytes: number;
}

/** By the field of their zone. */
export type Chosen = Map<string, File[]>;

export function zonesOf({ file_affordance: files, upload_limits: limits }: Ask): Zone[] {
  const caps = {
    maxCount: limits?.max_count ?? Infinity,
    maxFileBytes: limits?.max_size_per_file ?? Infinity,
    maxTotalBytes: limits?.max_total_size ?? Infinity,
  };
  if (files?.mode === "bucket") {
    return [{ ...caps, field: "files", isSlot: false, types: files.bucket?.mime ?? [] }];
  }
  return (files?.slots ?? []).map(({ name, mime = [] }) => (
    { ...caps, field: name, isSlot: true, types: mime, maxCount: 1 }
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

export function zoneAtFault(zones: Zone[], refusal: unknown): Zone | undefined {
  if (detailOf(refusal, "constraint") === "input_not_pending") return undefined;
  if (zones.length === 1) return zones[0];
  return zones.find(({ field }) => field === detailOf(refusal, "field"));
}

export function formOf(
  { choice, response }: { choice?: string; response: string },
  chosen: Chosen,
): FormData {
  const form = new FormData();
  if (choice !== undefined) form.append("choice", choice);
  form.append("response", response);
  for (const [field, files] of chosen) for (const file of files) form.append(field, file);
  return form;
}
