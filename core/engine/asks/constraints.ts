// What an upload must satisfy.

import { Buffer } from "node:buffer";
import { type ErrorCode, RaylineError } from "../../base/errors.ts";
import { MiB } from "../../base/limits.ts";
import { mayBeOneOf } from "./file_type.ts";
import type { AskFile } from "./folder.ts";

/** In the order in which they are reported. */
const CONSTRAINTS = {
  input_not_pending: "not_found",
  max_total_size: "payload_too_large",
  multipart: "bad_request",
  slot_extra: "bad_request",
  slot_missing: "bad_request",
  max_count: "bad_request",
  filename: "bad_request",
  duplicate_filename: "conflict",
  collision_with_staged: "conflict",
  max_file_size: "bad_request",
  mime_not_allowed: "bad_request",
} as const satisfies Record<string, ErrorCode>;

export type Constraint = keyof typeof CONSTRAINTS;

export type Caps = { maxFileBytes: number; maxTotalBytes: number; maxCount: number };

export const DEFAULT_CAPS: Caps = {
  maxFileBytes: 10 * MiB,
  maxTotalBytes: 100 * MiB,
  maxCount: 10,
};

export interface UploadRules extends Caps {
  /** With any, each takes exactly one file and nothing else is taken. */
  slots: { name: string; mime: string[] }[];
  mime: string[];
  displayNames: string[];
}

export function breach(constraint: Constraint, message: string, field?: string): RaylineError {
  return new RaylineError({
    code: CONSTRAINTS[constraint],
    message,
    details: { constraint, field },
  });
}

export function tooLargeInAll(maxTotalBytes: number): RaylineError {
  return breach("max_total_size", `The files are larger than ${maxTotalBytes} bytes in all`);
}

/** Follows an upload file by file, and keeps the first breach of each constraint. */
export class UploadCheck {
  readonly #rules: UploadRules;
  readonly #breaches = new Map<Constraint, RaylineError>();
  readonly #names = new Set<string>();
  #count = 0;
  #totalBytes = 0;

  constructor(rules: UploadRules) {
    this.#rules = rules;
  }

  /** Once this is false nothing more need be written to disk. */
  get mayPass(): boolean {
    return this.#breaches.size === 0;
  }

  /** Gives the name that the part is saved under. */
  begin(field: string, fileName: string): string {
    const { slots, maxCount, displayNames } = this.#rules;
    const name = slots.length > 0 ? field : fileName;
    // Some file systems take names that differ only in case or in Unicode form for one.
    const folded = fold(name);
    if (slots.length > 0) {
      const isDeclared = slots.some((slot) => slot.name === field);
      if (!isDeclared || this.#names.has(folded)) {
        this.#note(
          "slot_extra",
          name,
          isDeclared ? "was sent twice" : `is none of the slots: ${this.#slotNames()}`,
        );
        return name;
      }
    } else if (++this.#count > maxCount) {
      this.#note("max_count", name, `is one too many: at most ${maxCount} files are taken`);
      return name;
    }
    const flaw = flawInName(name);
    if (flaw) this.#note("filename", name, `${flaw}. Rename the file`);
    if (this.#names.has(folded)) {
      this.#note("duplicate_filename", name, "was sent twice. Rename one");
    }
    if (displayNames.map(fold).includes(folded)) {
      this.#note(
        "collision_with_staged",
        name,
        "is the name of a file that the ask shows. Rename it",
      );
    }
    this.#names.add(folded);
    return name;
  }

  /** The file has gained `bytes`, and now holds `size`. Throws once all of them are too large. */
  grew(name: string, bytes: number, size: number): void {
    const { maxFileBytes, maxTotalBytes } = this.#rules;
    if ((this.#totalBytes += bytes) > maxTotalBytes) throw tooLargeInAll(maxTotalBytes);
    if (size > maxFileBytes) {
      this.#note("max_file_size", name, `is larger than ${maxFileBytes} bytes`);
    }
  }

  async end({ name, contentType }: AskFile): Promise<void> {
    const allowed = this.#rules.slots.find((slot) => slot.name === name)?.mime ?? this.#rules.mime;
    if (allowed.length === 0 || await mayBeOneOf(contentType, allowed)) return;
    this.#note(
      "mime_not_allowed",
      name,
      `is ${contentType} by its content, and must be ${allowed.join(" or ")}`,
    );
  }

  /** Throws the breach that comes first, if there is one. */
  finish(): void {
    const missing = this.#rules.slots.find(({ name }) => !this.#names.has(fold(name)));
    if (missing) {
      this.#note("slot_missing", missing.name, "is missing. Send it as a file in a multipart form");
    }
    const first = (Object.keys(CONSTRAINTS) as Constraint[]).find((name) =>
      this.#breaches.has(name)
    );
    if (first) throw this.#breaches.get(first);
  }

  #note(constraint: Constraint, name: string, problem: string): void {
    if (this.#breaches.has(constraint)) return;
    this.#breaches.set(
      constraint,
      breach(constraint, `${JSON.stringify(name.slice(0, 300))} ${problem}`, name.slice(0, 300)),
    );
  }

  #slotNames(): string {
    return this.#rules.slots.map(({ name }) => name).join(", ");
  }
}

function fold(name: string): string {
  return Deno.build.os === "darwin" ? name.normalize().toLowerCase() : name;
}

export function flawInName(name: string): string | undefined {
  if (name === "" || name.startsWith(".")) return "is empty or starts with a dot";
  if ([...name].some((char) => char < " " || "/\\".includes(char))) {
    return "holds a slash, a backslash or a control character";
  }
  if (Buffer.byteLength(name) > 255) return "is longer than 255 bytes";
  return /^(CON|PRN|AUX|NUL|(COM|LPT)[1-9])(\.|$)/i.test(name)
    ? "is a name that Windows reserves"
    : undefined;
}
