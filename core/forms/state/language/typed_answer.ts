// A prompt with an `output` schema is answered in JSON, and its policy chooses the transition.

import { DataError } from "../../../base/expressions/data_error.ts";
import { follow, type Reader } from "../../../base/expressions/path.ts";
import { holds } from "../../../base/expressions/predicate.ts";
import { type Json, type JsonObject, MAX_JSON_DEPTH, nestsDeeper } from "../../../base/json.ts";
import { jsonOfAnswer } from "../../../base/json_answer.ts";
import { valueFlaws } from "../../../base/json_schema.ts";
import { MAX_PAYLOAD_BYTES, MiB } from "../../../base/limits.ts";
import { type Tag, TAG_CONTENT, type TagName } from "../../../base/tags/tags.ts";
import { quote } from "../scopes/problems.ts";
import type { PolicyEntry } from "../scopes/scope.ts";
import type { Move } from "./move.ts";
import { badOutput, refusal, Rejection } from "./rejection.ts";
import type { Resolver } from "./resolver.ts";
import { moveOf } from "./tag_moves.ts";
import { jsonOfVariable } from "./template.ts";

/** There are only two reminders, so each names several faults. */
const MAX_FLAWS_LISTED = 10;
const FIX = "Give one JSON value that fits the schema";

/** What a typed state with no policy does. */
const DEFAULT_ENTRY: PolicyEntry = { tag: "result", attributes: {}, line: 0 };

/** The whole answer of a prompt that has an `output` schema. */
export interface TypedOutput {
  text: string;
  schema: JsonObject;
  policy: PolicyEntry[];
}

/** Follows the prompt's own text. */
export function schemaNote(schema: JsonObject): string {
  return "\n\n---\n\nWhen you are done, answer with one JSON value and nothing else. " +
    `It must fit this JSON Schema:\n\n${JSON.stringify(schema)}`;
}

export function typedReminder(renderedPrompt: string, problem: string): string {
  return `${renderedPrompt}\n\n---\n\nYour last answer could not be used: ${problem}`;
}

export async function typedMove(
  { text, schema, policy }: TypedOutput,
  variables: ReadonlyMap<string, string>,
  resolver: Resolver,
): Promise<Move> {
  const output = checkedAnswer(text, schema);
  const entry = chosenEntry(policy, output, variables);
  const json = JSON.stringify(output);
  const withOutput = new Map(variables).set("output", json);
  try {
    const { tag, carried } = tagOf(entry, json, (text) => resolver.render(text, withOutput));
    await resolver.widenFor([tag]);
    return await moveOf(tag, carried, resolver);
  } catch (error) {
    // The entry is the author's, so reminding the model would not help.
    throw error instanceof Rejection ? new Rejection("refused", error.message) : error;
  }
}

function checkedAnswer(text: string, schema: JsonObject): Json {
  if (text.length > MAX_PAYLOAD_BYTES) {
    throw badOutput(`The answer is larger than ${MAX_PAYLOAD_BYTES / MiB} MiB`, "Shorten it");
  }
  const found = jsonOfAnswer(text);
  if ("problem" in found) throw badOutput(found.problem, FIX);
  if (nestsDeeper(found.value, MAX_JSON_DEPTH)) {
    throw badOutput(`The answer nests over ${MAX_JSON_DEPTH} deep`, "Flatten it");
  }
  const flaws = valueFlaws(schema, found.value, "output", MAX_FLAWS_LISTED);
  if (flaws.length > 0) throw badOutput(flaws.join("; "), FIX);
  return found.value;
}

/** The first entry whose `when` holds. */
function chosenEntry(
  policy: PolicyEntry[],
  output: Json,
  variables: ReadonlyMap<string, string>,
): PolicyEntry {
  if (policy.length === 0) return DEFAULT_ENTRY;
  const read: Reader = ([root, ...fields]) =>
    follow(
      root === "output" ? output : jsonOfVariable(variables, "input") ?? variables.get("input"),
      fields,
    );
  try {
    const entry = policy.find(({ when }) => !when || holds(when, read));
    if (entry) return entry;
  } catch (error) {
    if (!(error instanceof DataError)) throw error;
    throw refusal("A when of allowed_transitions cannot be tested", error.message);
  }
  throw refusal(
    `No entry of allowed_transitions holds for the answer ${quote(JSON.stringify(output))}`,
    "End the list with an entry that has no when",
  );
}

/** The entry as a tag, and what that carries: the answer, unless the entry gives something else. */
function tagOf(
  entry: PolicyEntry,
  json: string,
  render: (template: string) => string,
): { tag: Tag; carried: string } {
  const name = entry.tag as TagName;
  const attributes = new Map(Object.entries(entry.attributes));
  // A wait carries its key, and its next state gets the event's payload.
  if (name === "wait") attributes.set("key", render(attributes.get("key") ?? ""));
  const template = TAG_CONTENT[name] === "payload" ? entry.payload : attributes.get("input");
  return {
    tag: { name, attributes, content: entry.target ?? "", nested: false },
    carried: template === undefined ? json : render(template),
  };
}
