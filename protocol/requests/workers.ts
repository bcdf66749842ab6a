// What `ray worker` sends. It runs on another machine, so nothing here is taken on trust: no name
// can lead out of its folder, and no id can be read as an option or a path.

import { z } from "zod";
import { isJsonObject, type JsonObject } from "../../core/base/json.ts";
import { MAX_NAME_CHARS, MAX_SENT_FILES } from "../../core/base/limits.ts";
import { TAG_CONTENT, type TagName } from "../../core/base/tags/tags.ts";

export const MAX_WORKER_CONCURRENCY = 128;
/** The queue of the daemon's own worker, as a state names it. */
export const LOCAL_QUEUE = "local";
export const QUEUE_NAME_RULE = "a name of at most 64 letters, digits, dots, - and _";
export const QueueName = z.string(`must be ${QUEUE_NAME_RULE}`)
  .regex(/^\w[\w.-]{0,63}$/, `must be ${QUEUE_NAME_RULE}`);

const Text = z.string();
const Name = Text.max(MAX_NAME_CHARS);
const Amount = z.number().min(0).max(Number.MAX_SAFE_INTEGER);
const AnyObject = z.record(Text, z.any()).refine(isJsonObject) as z.ZodType<JsonObject>;
const BlobHash = Text.regex(/^[0-9a-f]{32}$/);
export const GitId = Text.regex(/^[0-9a-f]{40}([0-9a-f]{24})?$/);
const ConversationId = Name.regex(/^\w[\w.:-]*$/);

export const FileEntry = z.object({
  kind: z.enum(["file", "executable", "link", "folder"]),
  blobs: z.array(BlobHash).optional(),
  target: Name.regex(/^[^\0]+$/).optional(),
}).refine(({ kind, blobs, target }) =>
  (kind === "link") === (target !== undefined) &&
  (kind === "file" || kind === "executable") === (blobs !== undefined)
);
export type FileEntry = z.infer<typeof FileEntry>;

/** With no entry, the file is deleted. */
export const FileChange = z.object({
  name: Name.refine(
    (name) => name.split("/").every((part) => !/^\.{0,2}$|\0/.test(part)),
    "must be a path inside its folder",
  ),
  entry: FileEntry.optional(),
});
export type FileChange = z.infer<typeof FileChange>;

const Cost = { isCostEstimated: z.boolean().optional(), pricedAs: Name.optional() };
const Spend = z.object({ ...Cost, costUsd: Amount.optional(), usage: AnyObject.optional() });
const Conversation = z.object({
  id: ConversationId,
  reportedCostUsd: Amount,
  estimatedCostUsd: z.number().optional(),
  contextTokens: Amount,
  backend: Name.optional(),
  command: Text.optional(),
  cwd: Name.optional(),
});

const kind = <Kind extends string, Shape extends z.ZodRawShape>(name: Kind, shape: Shape) =>
  z.object({ kind: z.literal(name), ...shape });

const ToolCall = { callId: Name, name: Text, detail: Text };
const Progress = z.discriminatedUnion("kind", [
  kind("secrets", { fingerprints: z.array(z.tuple([z.int(), z.int().min(1), z.int()])).max(1000) }),
  kind("output", { text: Text }),
  kind("print", { content: Text }),
  kind("note", { text: Text }),
  kind("message", { message: AnyObject }),
  kind("tool_call", ToolCall),
  kind("tool_result", { ...ToolCall, output: Text, isError: z.boolean(), durationMs: z.number() }),
  kind("permission_request", {
    requestId: z.int(),
    request: z.object({
      tool: Text,
      input: AnyObject,
      command: Text.optional(),
      edits: z.array(z.object({ path: Text, before: Text.optional(), after: Text })).optional(),
    }),
  }),
  kind("delivered", { id: z.int() }),
  kind("spend", { spend: Spend, conversation: Conversation.optional() }),
]);

const Spending = {
  ...Cost,
  costUsd: Amount,
  conversation: Conversation.optional(),
  usage: z.object({
    model: Name.optional(),
    inputTokens: Amount,
    outputTokens: Amount,
    cacheReadTokens: Amount,
    cacheWriteTokens: Amount,
  }).optional(),
};
const TurnResult = z.discriminatedUnion("kind", [
  kind("answered", { ...Spending, text: Text }),
  kind("out_of_budget", Spending),
  kind("usage_limit", {
    ...Spending,
    resetsAtMs: z.number().min(0).max(8e15).optional(),
    modelKey: Name.optional(),
    message: Text,
  }),
  kind("timed_out", Spending),
  kind("stopped", Spending),
  kind("failed", { ...Spending, message: Text, permanent: z.boolean() }),
]);

const Tag = z.object({
  name: z.enum(Object.keys(TAG_CONTENT) as TagName[]),
  attributes: z.array(z.tuple([Text, Text])),
  malformed: z.array(Text).optional(),
  isOverLimit: z.boolean().optional(),
  content: Text,
  nested: z.boolean(),
});
const AnyResult = {
  violation: Text.optional(),
  saved: z.object({
    checkpoint: z.object({ hash: BlobHash, sequence: z.int().min(1), head: GitId }).optional(),
    taskCommit: GitId.optional(),
  }).optional(),
};
const Result = z.discriminatedUnion("kind", [
  kind("script", {
    ...AnyResult,
    tags: z.object({ tags: z.array(Tag), problem: Text.optional() }),
    end: z.discriminatedUnion("kind", [
      kind("exited", { code: z.int() }),
      kind("timed_out", {}),
      kind("stopped", {}),
      kind("not_started", { reason: Text }),
    ]),
    stdoutTail: Text,
    stderrTail: Text,
    truncated: z.boolean(),
    data: Text.optional(),
    problem: Text.optional(),
  }),
  kind("turn", { ...AnyResult, turn: TurnResult, hasWrittenTag: z.boolean() }),
  kind("not_started", { ...AnyResult, reason: Text, isTransient: z.boolean().optional() }),
  kind("crashed", { ...AnyResult, reason: Text }),
  kind("interrupted", AnyResult),
]);
export type SentResult = z.infer<typeof Result>;

/** `count` numbers a lease's batches, so that one which is sent again is taken once. */
const Batch = z.object({ count: z.int(), events: z.array(Progress) });
export type ProgressBatch = z.infer<typeof Batch>;

const Report = z.object({
  leaseId: Name,
  progress: Batch.optional(),
  result: Result,
  spend: Spend.optional(),
  /** It comes with the files, so that the store never has a turn without what that turn did. */
  conversation: z.object({
    id: ConversationId,
    snapshot: z.object({
      rootHash: BlobHash,
      height: z.int().min(0).max(32),
      lastEntryId: Name,
      stamps: AnyObject,
      moves: z.array(z.tuple([Name.min(1), Name])).max(2048).optional(),
    }),
  }).optional(),
  tasks: z.array(z.object({ owner: Name, changes: z.array(FileChange).max(2 * MAX_SENT_FILES) })),
});
export type SentReport = z.infer<typeof Report>;

const Sender = z.object({
  worker: z.object({
    id: Text.regex(/^[\w.-]{1,128}$/),
    queues: z.array(QueueName).min(1).max(64),
    concurrency: z.int().min(1).max(MAX_WORKER_CONCURRENCY),
  }),
});
export type WorkerIdentity = z.infer<typeof Sender>["worker"];
const OfLease = Sender.extend({ leaseId: Name });
const Hashes = OfLease.extend({ hashes: z.array(BlobHash).max(1024) });

/** By the last part of each route's path. */
export const WORKER_CALLS = {
  "start": Sender,
  "wait": Sender,
  "poll": Sender.extend({
    version: Name.optional(),
    isDraining: z.boolean(),
    leaseIds: z.array(Name).max(2 * MAX_WORKER_CONCURRENCY),
    runIds: z.array(Name).max(10_000),
  }),
  "exchange": Sender.extend({
    reports: z.array(Report).max(MAX_WORKER_CONCURRENCY),
    claim: z.object({ processGroup: z.int().min(2) }).optional(),
  }),
  "progress": OfLease.extend({ progress: Batch }),
  "missing-blobs": Hashes,
  "read-blobs": Hashes,
  "write-blobs": OfLease.extend({ bodies: z.array(z.tuple([BlobHash, Text])).max(1024) }),
  "task-files": OfLease.extend({ owner: Name, revision: z.int() }),
  "read-conversation": OfLease.extend({ conversationId: Name }),
};
export type WorkerCallName = keyof typeof WORKER_CALLS;
export type WorkerRequest<Call extends WorkerCallName> = z.infer<typeof WORKER_CALLS[Call]>;
