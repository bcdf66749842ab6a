import { Buffer } from "node:buffer";
import { basename } from "node:path";
import { MAX_DURATION_DAYS, parseDuration } from "../../../base/duration.ts";
import type { Tag } from "../../../base/tags/tags.ts";
import type { AskFiles } from "../../../engine/asks/asks.ts";
import { type Choice, choicesOf, splitChoices } from "../../../engine/asks/choices.ts";
import { flawInName } from "../../../engine/asks/constraints.ts";
import { parseWho } from "../../../engine/asks/who.ts";
import { quote } from "../scopes/problems.ts";
import type { Ask, Deadline } from "./move.ts";
import { badOutput, type Rejection } from "./rejection.ts";
import type { Resolver } from "./resolver.ts";

export function readAsk(tag: Tag, question: string, resolver: Resolver): Ask {
  const choices = readChoices(tag, resolver);
  const files = readAskFiles(tag.attributes);
  for (const { name } of files?.slots ?? []) {
    const isShown = files?.display.some(({ label }) => label === name);
    const flaw = isShown ? "is also the name of a file that it shows" : flawInName(name);
    if (flaw) {
      throw badOutput(`The slot ${quote(name)} of the <ask> ${flaw}`, "Give the slot another name");
    }
  }
  return {
    question,
    ...choices ? { next: "", choices } : { next: resolver.requiredState(tag, "next") },
    ...readDeadline(tag, resolver),
    ...readWho(tag.attributes),
    ...files && { files },
    ...isOn(tag.attributes, "diff") && { showsDiff: true },
  };
}

function readWho(attributes: Attributes): Pick<Ask, "who"> {
  const written = attributes.get("who");
  if (written === undefined) return {};
  const who = parseWho(written);
  if (who) return { who };
  throw invalid("who", written, 'List the names of keys, as in "release-manager,ops"');
}

function readChoices({ attributes }: Tag, resolver: Resolver): Choice[] | undefined {
  const text = choicesOf(attributes);
  if (text === undefined) return undefined;
  const choices = splitChoices(text);
  if (!choices) {
    throw badOutput(
      `The <ask> cannot have ${quote(text)} as its choices`,
      'Give each a label of its own and a state, as in "approve:SHIP,reject:FIX"',
    );
  }
  return choices.map(({ label, next }) => ({
    label,
    next: resolver.state(next, `choice ${quote(label)} of <ask>`),
  }));
}

export function readDeadline(tag: Tag, resolver: Resolver): Deadline {
  const timeoutNext = tag.attributes.get("timeout_next");
  return {
    ...tag.attributes.has("timeout") && { timeout: readDuration(tag, "timeout") },
    ...timeoutNext !== undefined &&
      { timeoutNext: resolver.state(timeoutNext, `timeout_next of <${tag.name}>`) },
  };
}

export function readDuration(tag: Tag, attribute: string): { text: string; durationMs: number } {
  const text = tag.attributes.get(attribute)?.trim() ?? "";
  const durationMs = parseDuration(text);
  if (durationMs !== undefined) return { text, durationMs };
  throw badOutput(
    `The <${tag.name}> cannot have ${quote(text)} as its ${attribute}`,
    `Write a duration above 0 and up to ${MAX_DURATION_DAYS}d, such as 90s, 2h15m or 3d`,
  );
}

type Attributes = ReadonlyMap<string, string>;

const MAX_LIST_ITEMS = 1000;
const MAX_FILE_NAME_BYTES = 255;

const BUCKET_LIMITS = {
  upload_max_count: "maxCount",
  upload_max_size: "maxFileBytes",
  upload_max_total_size: "maxTotalBytes",
} as const;

/** What an ask shows and accepts, or `undefined` if it involves no files. */
function readAskFiles(attributes: Attributes): AskFiles | undefined {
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

/** Unset for any text but true and false. */
export function parseSwitch(written: string): boolean | undefined {
  const choice = written.trim().toLowerCase();
  return choice === "true" || choice === "false" ? choice === "true" : undefined;
}

function isOn(attributes: Attributes, name: string): boolean {
  const written = attributes.get(name) ?? "false";
  const value = parseSwitch(written);
  if (value === undefined) throw invalid(name, written, "Write true or false");
  return value;
}

function readBucket(attributes: Attributes): AskFiles["bucket"] {
  if (!isOn(attributes, "upload_bucket")) {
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
