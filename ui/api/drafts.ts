// What a person has put into forms and not yet sent. Text outlasts a reload; files last as long as
// the page, since a browser gives no way to open them again.

import { type Signal, signal } from "@preact/signals";
import { clearStored, storedSignal } from "./storage.ts";

const PREFIX = "draft.";

/** By the form field that takes them. */
export type ChosenFiles = ReadonlyMap<string, File[]>;

export class Draft {
  readonly files: Signal<ChosenFiles> = signal(new Map());
  /** Set from the moment that it is sent, until the daemon is known to have taken it. */
  readonly wasSent: Signal<boolean> = signal(false);
  readonly #name: string;
  readonly #fields = new Map<string, Signal<string>>();

  constructor(name: string) {
    this.#name = PREFIX + name;
  }

  /** The form's main field. */
  get text(): Signal<string> {
    return this.#stored(this.#name);
  }

  /** What was entered into the fields of an ask's schema, as JSON. */
  get entries(): Signal<string> {
    return this.field("entries");
  }

  /** Whether it holds input that would be lost if its form were removed. */
  get isInUse(): boolean {
    return this.text.value !== "" || this.entries.value !== "" || this.wasSent.value ||
      [...this.files.value.values()].some((files) => files.length > 0);
  }

  field(name: string): Signal<string> {
    return this.#stored(`${this.#name}#${name}`);
  }

  discard(): void {
    for (const field of this.#fields.values()) field.value = "";
    this.files.value = new Map();
    this.wasSent.value = false;
  }

  #stored(name: string): Signal<string> {
    if (!this.#fields.has(name)) this.#fields.set(name, storedSignal(name));
    return this.#fields.get(name)!;
  }
}

const drafts = new Map<string, Draft>();

export function draftOf(name: string): Draft {
  if (!drafts.has(name)) drafts.set(name, new Draft(name));
  return drafts.get(name)!;
}

/** An ask's id is unique only within its run. */
export function draftOfAsk(runId: string, askId: string): Draft {
  return draftOf(`ask.${runId}.${askId}`);
}

export function discardAllDrafts(): void {
  drafts.clear();
  clearStored(PREFIX);
}
