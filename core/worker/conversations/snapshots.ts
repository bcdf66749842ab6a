// A conversation's file, as rows of the run store.
//
// Each entry is stored once in a run, under its hash. Their order is a tree of lists of hashes,
// and a hash's own value decides whether a list ends at it. So the same stretch of entries makes the
// same lists wherever it stands, and a later turn or a branch adds only what is new in it.

import { yieldToEventLoop } from "../../base/event_loop.ts";
import { sha256 } from "../../base/ids.ts";
import type { JsonObject } from "../../base/json.ts";
import { KiB } from "../../base/limits.ts";
import type { ConversationFile } from "../agents/conversation_file.ts";
import { JsonLines } from "../agents/json_lines.ts";

/** How much is stored or loaded before other work gets its turn. */
const SLICE_BYTES = 256 * KiB;
const HASH_CHARS = 32;
const MAX_LIST_LENGTH = 64;

// It would add 6 ms to every start of ray.
const loadZlib = () => import("node:zlib");

/** A conversation as one turn left it: the root of a tree of parts. */
export interface Snapshot {
  rootHash: string;
  height: number;
  lastEntryId: string;
  /** The last value of each field that the CLI repeats on its entries. */
  stamps: JsonObject;
}

/** One run's conversations in the run store. A part is deflated text, under its hash. */
export interface SavedConversations {
  latest(conversationId: string): Promise<Snapshot | undefined>;
  hasPart(hash: string): Promise<boolean>;
  part(hash: string): Promise<Uint8Array>;
  save(parts: Map<string, Uint8Array>, snapshot?: NewSnapshot): Promise<void>;
}

type NewSnapshot = Snapshot & { conversationId: string };

/** Saves the file as it is now, if it is there. */
export async function saveSnapshot(
  saved: SavedConversations,
  file: ConversationFile,
): Promise<void> {
  const { idField, stampedFields, skippedTypes } = file.format;
  const parts = new PartWriter(saved);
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
  await parts.commit({
    conversationId: file.id,
    rootHash: hashes[0]!,
    height,
    lastEntryId,
    stamps,
  });
}

/** The file's text, with every entry stamped as the last one was. */
export async function loadSnapshot(
  saved: SavedConversations,
  { rootHash, height, stamps }: Snapshot,
): Promise<string> {
  const { inflateRawSync } = await loadZlib();
  const partOf = async (hash: string) => inflateRawSync(await saved.part(hash)).toString();
  let hashes = [rootHash];
  for (let level = 0; level < height; level++) {
    hashes = (await Promise.all(hashes.map(partOf))).flatMap((list) => list.split(" "));
  }
  let text = "";
  let yieldedAt = 0;
  for (const hash of hashes) {
    const entry: JsonObject = JSON.parse(await partOf(hash));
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
  readonly #saved: SavedConversations;
  #pending = new Map<string, Uint8Array>();
  #pendingBytes = 0;

  constructor(saved: SavedConversations) {
    this.#saved = saved;
  }

  /** Gives the part's hash. */
  async add(text: string): Promise<string> {
    const hash = sha256(text).slice(0, HASH_CHARS);
    if (await this.#saved.hasPart(hash)) return hash;
    const { deflateRawSync } = await loadZlib();
    this.#pending.set(hash, deflateRawSync(text));
    this.#pendingBytes += text.length;
    if (this.#pendingBytes >= SLICE_BYTES) await this.commit();
    return hash;
  }

  commit(snapshot?: NewSnapshot): Promise<void> {
    const parts = this.#pending;
    this.#pending = new Map();
    this.#pendingBytes = 0;
    return this.#saved.save(parts, snapshot);
  }
}
