// A conversation's file, as rows of the run store.
//
// Each entry is stored once in a run, under its hash. Their order is a tree of lists of hashes,
// and a hash's own value decides whether a list ends at it. So the same stretch of entries makes the
// same lists wherever it stands, and a later turn or a branch adds only what is new in it.

import { yieldToEventLoop } from "../../../base/event_loop.ts";
import type { ConversationFile } from "../../../worker/agents/conversation_file.ts";
import { JsonLines } from "../../../worker/agents/json_lines.ts";
import { sha256 } from "../../../base/ids.ts";
import type { JsonObject } from "../../../base/json.ts";
import { KiB } from "../../../base/limits.ts";
import type { Snapshot } from "../../../store/conversations.ts";
import type { Store } from "../../../store/store.ts";

/** How much is stored or loaded before other work gets its turn. */
const SLICE_BYTES = 256 * KiB;
const HASH_CHARS = 32;
const MAX_LIST_LENGTH = 64;

// It would add 6 ms to every start of ray.
const loadZlib = () => import("node:zlib");

/** The run whose conversations these are, and how to write to its store. */
export interface RunArchive {
  store: Store;
  runId: string;
  commit(write: () => void): Promise<void>;
}

/** Saves the file as it is now, if it is there. */
export async function saveSnapshot(
  archive: RunArchive,
  file: ConversationFile,
  attemptId?: number,
): Promise<void> {
  const { idField, stampedFields, skippedTypes } = file.format;
  const parts = new PartWriter(archive);
  const lines = new JsonLines();
  const stamps: JsonObject = {};
  let hashes: string[] = [];
  let lastEntryId: string | undefined;

  async function add(entries: JsonObject[]): Promise<void> {
    for (const entry of entries.filter(({ type }) => !skippedTypes.includes(type))) {
      for (const field of stampedFields.filter((name) => name in entry)) {
        stamps[field] = entry[field];
        entry[field] = null;
      }
      if (typeof entry[idField] === "string") lastEntryId = entry[idField];
      hashes.push(await parts.add(JSON.stringify(entry)));
    }
  }

  await file.read((text) => add(lines.add(text)));
  await add(lines.endLine());
  if (lastEntryId === undefined) return;
  let height = 0;
  for (; hashes.length > 1; height++) {
    const lists = splitIntoLists(hashes);
    hashes = [];
    for (const list of lists) hashes.push(await parts.add(list.join(" ")));
  }
  const snapshot = { rootHash: hashes[0]!, height, lastEntryId, stamps };
  const { store, runId } = archive;
  await parts.commit(() =>
    store.conversations.addSnapshot.run({ runId, conversationId: file.id, attemptId, ...snapshot })
  );
}

/** The file's text, with every entry stamped as the last one was. */
export async function loadSnapshot(
  { store, runId }: Pick<RunArchive, "store" | "runId">,
  { rootHash, height, stamps }: Snapshot,
): Promise<string> {
  const { inflateRawSync } = await loadZlib();
  const partOf = (hash: string) =>
    inflateRawSync(store.conversations.part.one({ runId, hash }).body).toString();
  let hashes = [rootHash];
  for (let level = 0; level < height; level++) {
    hashes = hashes.flatMap((hash) => partOf(hash).split(" "));
  }
  let text = "";
  let yieldedAt = 0;
  for (const hash of hashes) {
    const entry: JsonObject = JSON.parse(partOf(hash));
    for (const field in stamps) if (field in entry) entry[field] = stamps[field];
    text += `${JSON.stringify(entry)}\n`;
    if (text.length - yieldedAt < SLICE_BYTES) continue;
    yieldedAt = text.length;
    await yieldToEventLoop();
  }
  return text;
}

/** One hash in eight ends a list. None but the last is shorter than two, so each level shrinks. */
function splitIntoLists(hashes: string[]): string[][] {
  const lists: string[][] = [];
  let list: string[] = [];
  for (const hash of hashes) {
    if (list.length === 0) lists.push(list);
    list.push(hash);
    if ((list.length > 1 && hash < "2") || list.length === MAX_LIST_LENGTH) list = [];
  }
  return lists;
}

/** Stores the parts that the run lacks, a slice to a commit. */
class PartWriter {
  readonly #archive: RunArchive;
  #pending = new Map<string, Uint8Array>();
  #pendingBytes = 0;

  constructor(archive: RunArchive) {
    this.#archive = archive;
  }

  /** Gives the part's hash. */
  async add(text: string): Promise<string> {
    const { store, runId } = this.#archive;
    const hash = sha256(text).slice(0, HASH_CHARS);
    if (store.conversations.hasPart.get({ runId, hash })) return hash;
    const { deflateRawSync } = await loadZlib();
    this.#pending.set(hash, deflateRawSync(text));
    this.#pendingBytes += text.length;
    if (this.#pendingBytes >= SLICE_BYTES) await this.commit();
    return hash;
  }

  commit(alsoWrite?: () => void): Promise<void> {
    const { store, runId, commit } = this.#archive;
    const parts = this.#pending;
    this.#pending = new Map();
    this.#pendingBytes = 0;
    return commit(() => {
      for (const [hash, body] of parts) store.conversations.addPart.run({ runId, hash, body });
      alsoWrite?.();
    });
  }
}
