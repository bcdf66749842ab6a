import { Buffer } from "node:buffer";
import { basename } from "node:path";
import { quote } from "../scopes/problems.ts";
import type { AskFiles } from "./move.ts";
import { badOutput, type Rejection } from "./rejection.ts";

type Attributes = ReadonlyMap<string, string>;

const MAX_LIST_ITEMS = 1000;
const MAX_FILE_NAME_BYTES = 255;

const BUCKET_LIMITS = {
  upload_max_count: "maxCount",
  upload_max_size: "maxFileBytes",
  upload_max_total_size: "maxTotalBytes",
} as const;

/** What an ask shows and accepts, or `undefined` if it involves no files. */
export function readAskFiles(attributes: Attributes): AskFiles | undefined {
  const slots = readSlots(attributes.get("upload_slots"));
  const bucket = readBucket(attributes);
  const display = readDisplay(attributes.get("display_files"));
  if (bucket && slots.length > 0) {
    throw badOutput(`The <ask> has both upload_slots and upload_bucket="true"`, "Keep one of them");
  }
  if (bucket) return { mode: "bucket", slots, bucket, display };
  if (slots.length > 0) return { mode: "slot", slots, display };
  return display.length > 0 ? { mode: "display_only", slots, display } : undefined;
}

function readSlots(written: string | undefined): AskFiles["slots"] {
  const slots = listOf("upload_slots", written, ",").map((item) => {
    const [name, types] = splitAtColon(item);
    return { name, mime: listOf("upload_slots", types?.toLowerCase(), "|") };
  });
  checkFileNames("upload_slots", slots.map(({ name }) => name));
  return slots;
}

function readBucket(attributes: Attributes): AskFiles["bucket"] {
  const written = attributes.get("upload_bucket") ?? "false";
  const choice = written.trim().toLowerCase();
  if (choice !== "true" && choice !== "false") {
    throw invalid("upload_bucket", written, "Write true or false");
  }
  if (choice === "false") {
    const stray = [...Object.keys(BUCKET_LIMITS), "upload_mime"].find((name) =>
      attributes.has(name)
    );
    if (!stray) return undefined;
    throw badOutput(
      `The <ask> has ${stray} but no bucket`,
      `Add upload_bucket="true", or remove it`,
    );
  }
  const mime = listOf("upload_mime", attributes.get("upload_mime")?.toLowerCase(), ",");
  const bucket: AskFiles["bucket"] = { mime };
  for (const [attribute, field] of Object.entries(BUCKET_LIMITS)) {
    const text = attributes.get(attribute)?.trim();
    if (text === undefined) continue;
    const limit = Number(text);
    if (!/^\d+$/.test(text) || limit === 0 || !Number.isSafeInteger(limit)) {
      throw invalid(attribute, text, "Write a whole number above 0");
    }
    bucket[field] = limit;
  }
  return bucket;
}

function readDisplay(written: string | undefined): AskFiles["display"] {
  const display = listOf("display_files", written, ",").map((item) => {
    const [path, label] = splitAtColon(item);
    if (/^$|^\/|\p{Cc}|(^|[/\\])\.\.([/\\]|$)/u.test(path)) {
      const fix = "Give a path relative to the task folder, without .. or control characters";
      throw invalid("display_files", item, fix);
    }
    return { path, label: label ?? basename(path) };
  });
  checkFileNames("display_files", display.map(({ label }) => label));
  return display;
}

/** Slot names and labels become files in one folder. */
function checkFileNames(attribute: string, names: string[]): void {
  const seen = new Set<string>();
  for (const name of names) {
    if (/^$|^\.|[/\\\p{Cc}]/u.test(name) || Buffer.byteLength(name) > MAX_FILE_NAME_BYTES) {
      const fix = `Use a name of 1 to ${MAX_FILE_NAME_BYTES} bytes, ` +
        "without slashes, control characters or a leading dot";
      throw invalid(attribute, name, fix);
    }
    if (seen.has(name)) throw invalid(attribute, name, "Give each file a name of its own");
    seen.add(name);
  }
}

function listOf(attribute: string, written: string | undefined, separator: string): string[] {
  if (written === undefined) return [];
  const items = written.split(separator, MAX_LIST_ITEMS + 1).map((item) => item.trim());
  if (items.includes("")) throw invalid(attribute, written, "Leave no item of the list empty");
  if (items.length > MAX_LIST_ITEMS) {
    throw invalid(attribute, written, `List at most ${MAX_LIST_ITEMS} items`);
  }
  return items;
}

function splitAtColon(item: string): [string, string?] {
  const at = item.indexOf(":");
  return at < 0 ? [item] : [item.slice(0, at).trim(), item.slice(at + 1).trim()];
}

function invalid(attribute: string, value: string, fix: string): Rejection {
  return badOutput(`The <ask> cannot have ${quote(value)} in ${attribute}`, fix);
}
