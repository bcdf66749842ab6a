// Reading what deletion needs from the file of a run that was set aside.
//
// The file is as large as the run's whole history, so it is never parsed whole. It is JSON indented
// by two, in which no string spans lines, so a line's indentation says where in it that line is.

import * as z from "zod";

const Head = z.object({
  project: z.string(),
  correlation: z.object({ user_id: z.string().optional() }).optional(),
});

const Settings = z.object({ taskFolderPattern: z.string() });
const Agent = z.object({ id: z.string(), counts: z.object({ tasks: z.int() }) });

const Named = z.object({
  ask_id: z.string().regex(/^[^/]+$/).optional(),
  session_id: z.string().optional(),
}).catch({});

/** By a member of the file, how the objects that are wanted of it open. */
const OPENINGS = new Map([
  ["run", /^( {2})"run": (?=\{)/],
  ["values", /^( {4})"settings": (?=\{)/],
  ["agents", /^( {4})(?=\{)/],
  ["journal", /^( {4})(?=\{)/],
]);

export type RunHead = z.infer<typeof Head>;

export interface Leavings {
  /** Only a state run has one, and files. */
  taskFolderPattern?: string;
  agents: z.infer<typeof Agent>[];
  askIds: Set<string>;
  conversationIds: Set<string>;
}

/** Unset for a run that is not meant, of which only the first lines are read. */
export async function readLeavings(
  file: string,
  isMeant: (run: RunHead) => boolean,
): Promise<Leavings | undefined> {
  const leavings: Leavings = { agents: [], askIds: new Set(), conversationIds: new Set() };
  let hasHead = false;
  for await (const [member, object] of objectsOf(file)) {
    if (member === "run") {
      if (!isMeant(Head.parse(object))) return undefined;
      hasHead = true;
    } else if (member === "values") {
      leavings.taskFolderPattern = Settings.parse(object).taskFolderPattern;
    } else if (member === "agents") {
      leavings.agents.push(Agent.parse(object));
    } else {
      const { ask_id: askId, session_id: conversationId } = Named.parse(object.payload);
      if (askId) leavings.askIds.add(askId);
      if (conversationId) leavings.conversationIds.add(conversationId);
    }
  }
  if (!hasHead) throw new Error(`${file} names no run`);
  return leavings;
}

async function* objectsOf(file: string): AsyncGenerator<[string, Record<string, unknown>]> {
  let member = "";
  let object: { text: string; closing: string } | undefined;
  for await (const line of linesOf(file)) {
    if (object) {
      object.text += line;
      if (!line.startsWith(object.closing)) continue;
    } else {
      member = /^ {2}"(\w+)":/.exec(line)?.[1] ?? member;
      const [opening, indent] = OPENINGS.get(member)?.exec(line) ?? [];
      if (!opening) continue;
      object = { text: line.slice(opening.length), closing: `${indent}}` };
      if (object.text === "{") continue;
    }
    yield [member, JSON.parse(object.text.replace(/,$/, ""))];
    object = undefined;
  }
}

/** Not by `node:readline`, which also ends a line at U+2028. JSON leaves that in its strings. */
async function* linesOf(file: string): AsyncGenerator<string> {
  let rest = "";
  for await (const text of (await Deno.open(file)).readable.pipeThrough(new TextDecoderStream())) {
    const lines = text.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop()!;
    yield* lines;
  }
}
