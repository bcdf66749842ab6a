// A conversation's file, as blobs of the run store.
//
// Each entry is stored once, under its hash. Their order is a tree of lists of hashes,
// and a hash's own value decides whether a list ends at it. So the same stretch of entries makes the
// same lists wherever it stands, and a later turn or a branch adds only what is new in it.

import type { JsonObject } from "../../base/json.ts";
import { type Moves, withMovedPaths } from "../../base/moved_paths.ts";
import type { ConversationFile } from "../agents/conversation_file.ts";
import { JsonLines } from "../agents/json_lines.ts";
import { type Blobs, BlobWriter, readBlobs } from "../blobs.ts";

const MAX_LIST_LENGTH = 64;

/** A conversation as one turn left it: the root of a tree of blobs. */
export interface Snapshot {
  rootHash: string;
  height: number;
  lastEntryId: string;
  /** The last value of each field that the CLI repeats on its entries. */
  stamps: JsonObject;
  /** In a fork's copy: the folders of the original that it may mention, and the fork's own. */
  moves?: Moves;
}

/** One run's conversations in the run store. */
export interface SavedConversations {
  blobs: Blobs;
  latest(conversationId: string): Promise<Snapshot | undefined>;
  save(conversationId: string, snapshot: Snapshot): Promise<void>;
  /** Set if a longer copy with the CLI may tell of work that the step's files no longer hold. */
  distrustsCliCopy?: boolean;
  /** Takes the error of a save that failed, which is otherwise only logged. */
  onUnsaved?(error: unknown): void;
}

/** Saves the file as it is now, if it is there. */
export async function saveSnapshot(
  saved: SavedConversations,
  file: ConversationFile,
): Promise<void> {
  const { idField, stampedFields, skippedTypes } = file.format;
  const parts = new BlobWriter(saved.blobs);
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
  await parts.flush();
  await saved.save(file.id, { rootHash: hashes[0]!, height, lastEntryId, stamps });
}

/** The file's text, with every entry stamped as the last one was. */
export async function loadSnapshot(
  saved: SavedConversations,
  { rootHash, height, stamps, moves = [] }: Snapshot,
  { id, format }: Pick<ConversationFile, "id" | "format">,
): Promise<string> {
  let hashes = [rootHash];
  for (let level = 0; level < height; level++) {
    const lists = await Array.fromAsync(readBlobs(saved.blobs, hashes));
    hashes = lists.flatMap((list) => list.toString().split(" "));
  }
  let text = "";
  for await (const part of readBlobs(saved.blobs, hashes)) {
    const entry: JsonObject = JSON.parse(part.toString());
    for (const field in stamps) if (field in entry) entry[field] = stamps[field];
    format.setId(entry, id);
    text += `${JSON.stringify(withMovedPaths(entry, moves))}\n`;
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
