// From a state's output to the move it asks for. Nothing is changed here, so an output that is
// wrong in any part has no effect at all.

import { tagsThatCount } from "../../../base/tags/mentions.ts";
import { MAX_SUSPENSION_TAGS, type Scan } from "../../../base/tags/tag_scanner.ts";
import { isFork, STATE_ATTRIBUTES, type Tag, TAG_CONTENT } from "../../../base/tags/tags.ts";
import { quote } from "../scopes/problems.ts";
import type { PolicyEntry, Scope } from "../scopes/scope.ts";
import {
  fixForMalformed,
  fixForMisplaced,
  malformedAttributes,
  strayAttributes,
} from "./attributes.ts";
import type { Fork, Move } from "./move.ts";
import { implicitTag, isAllowed } from "./policy.ts";
import { badOutput, refusal, Rejection } from "./rejection.ts";
import { type ReadingContext, Resolver } from "./resolver.ts";
import { childAgentOf, moveOf } from "./tag_moves.ts";
import { typedMove, type TypedOutput } from "./typed_answer.ts";

const MAX_TAGS_NAMED = 5;

export interface Output {
  tags: Scan;
  /** The tags that a model spoke of without emitting them. */
  mentions?: Tag[];
  /** What a script wrote to RAY_OUTPUT. */
  data?: string;
}

export type Reading =
  /** `scopes` are those that the run must pin before it makes the move. */
  | { kind: "move"; move: Move; scopes: Scope[] }
  | { kind: "bad_output"; problem: string }
  /** The agent pauses. */
  | { kind: "refused"; problem: string };

export async function readMove(
  output: Output | TypedOutput,
  context: ReadingContext,
): Promise<Reading> {
  const resolver = new Resolver(context);
  try {
    const move = "schema" in output
      ? await typedMove(output, context.variables, resolver)
      : await chooseMove(output, context.state, resolver);
    return { kind: "move", move, scopes: resolver.scopesToPin };
  } catch (error) {
    if (error instanceof Rejection) return { kind: error.kind, problem: error.message };
    throw error;
  }
}

async function chooseMove(
  { tags: { tags: found, problem }, mentions = [], data }: Output,
  state: ReadingContext["state"],
  resolver: Resolver,
): Promise<Move> {
  const isPrompt = state.type === "prompt";
  const policy = isPrompt ? state.policy : [];
  const tags = tagsThatCount(found, isPrompt ? policy : undefined);
  const isSilent = tags.length === 0 && problem === undefined;
  const [mention] = isSilent && isPrompt && !state.forceImplicit
    ? tagsThatCount(mentions, policy)
    : [];
  if (mention) {
    throw badOutput(
      `The answer only mentions <${mention.name}>, in a code span inside a sentence`,
      "Write the tag that you mean on a line of its own",
    );
  }
  const implicit = isPrompt && (isSilent || state.forceImplicit) ? implicitTag(policy) : undefined;
  if (!implicit) {
    if (problem !== undefined) throw new Rejection("bad_output", problem);
    tags.forEach(checkWithinLimits);
    if (isMultiFork(tags)) return await readMultiFork(tags, data, { isPrompt, policy }, resolver);
  }
  const tag = implicit ?? onlyTag(tags);
  checkTarget(tag);
  // An implicit tag comes from the policy, so reminding the model would not help.
  checkAttributes(tag, isPrompt, implicit ? refusal : badOutput);
  await resolver.widenFor([tag]);
  if (!implicit) checkAllowed(tag, policy, resolver.scope);
  const carried = data === undefined
    ? carriedBy(tag, { isPrompt, isImplicit: tag === implicit }, resolver)
    : withData(tag, data);
  return await moveOf(tag, carried, resolver);
}

/** A state that reads data needs it verbatim, but a person needs the question as well. */
function withData({ name, content }: Tag, data: string): string {
  return name === "ask" ? [content.trim(), data].filter(Boolean).join("\n\n") : data;
}

async function readMultiFork(
  tags: Tag[],
  data: string | undefined,
  { isPrompt, policy }: { isPrompt: boolean; policy: PolicyEntry[] },
  resolver: Resolver,
): Promise<Move> {
  checkMultiForkShape(tags);
  if (data !== undefined) {
    throw badOutput(
      "The script wrote to RAY_OUTPUT and emitted a multi-fork, so it is unclear who gets the data",
      "Give each fork an input attribute, or emit one tag",
    );
  }
  tags.forEach(checkTarget);
  for (const tag of tags) checkAttributes(tag, isPrompt, badOutput);
  await resolver.widenFor(tags);
  const { forks, next, parentInput, join } = agreeOnNext(tags, resolver);
  if (join) checkAllowed(join, policy, resolver.scope);
  for (const fork of forks) checkAllowed(fork, policy, resolver.scope);
  const children: Fork[] = [];
  for (const fork of forks) {
    children.push(await childAgentOf(fork, carriedBy(fork, {}, resolver), resolver));
  }
  return {
    kind: "fork",
    children,
    next: { state: next, ...parentInput && { input: parentInput } },
    multi: true,
    ...join && { joins: true },
  };
}

/** The payload, question or input that is written in the tag. */
function carriedBy(
  tag: Tag,
  { isPrompt, isImplicit }: { isPrompt?: boolean; isImplicit?: boolean },
  resolver: Resolver,
): string {
  const kind = TAG_CONTENT[tag.name];
  if (kind === "payload") {
    return tag.name === "result" && isPrompt ? tag.content.trim() : tag.content;
  }
  const input = tag.attributes.get("input") ?? "";
  return isImplicit || kind === "locator" ? resolver.render(input) : input;
}

function onlyTag(tags: Tag[]): Tag {
  if (tags.length === 1) return tags[0]!;
  if (tags.length === 0) {
    const fix = "End with one, such as <goto>STATE</goto> or <result>text</result>";
    throw badOutput("The output holds no transition tag", fix);
  }
  const named = tags.slice(0, MAX_TAGS_NAMED).map(({ name }) => `<${name}>`);
  if (tags.length > MAX_TAGS_NAMED) named.push("…");
  throw badOutput(
    `The output holds ${tags.length} transition tags (${named.join(", ")})`,
    "Emit exactly one, and quote no other",
  );
}

function checkWithinLimits({ name, isOverLimit }: Tag): void {
  if (!isOverLimit) return;
  throw badOutput(
    `The output's <${name}> tags pass the limit of ${MAX_SUSPENSION_TAGS} tags, ` +
      `${MAX_SUSPENSION_TAGS} attributes each, or their size in all`,
    "Emit exactly one, and keep bulky data in a file",
  );
}

function checkTarget({ name, content }: Tag): void {
  const kind = TAG_CONTENT[name];
  if (kind === "payload" || content.trim() !== "") return;
  const wanted = kind === "state" ? "state" : "workflow";
  throw badOutput(`The <${name}> tag has an empty target`, `Name a ${wanted} inside it`);
}

/** An empty attribute asks for nothing, so nothing is lost by ignoring it. */
function checkAttributes(
  { name, attributes, malformed }: Tag,
  isPrompt: boolean,
  reject: typeof badOutput,
): void {
  // Raymond's scripts may count on a malformed `input` being no input, so only lint names theirs.
  const lost = malformedAttributes(name, malformed).find((one) => isPrompt || one !== "input");
  if (lost) {
    throw reject(`The <${name}> attribute ${quote(lost)} is malformed`, fixForMalformed(lost));
  }
  for (const attribute of strayAttributes(name, attributes)) {
    const fix = attributes.get(attribute) && fixForMisplaced(attribute);
    if (fix) throw reject(`A <${name}> cannot have ${attribute}`, fix);
  }
}

function checkAllowed(tag: Tag, policy: PolicyEntry[], scope: Scope): void {
  if (isAllowed(tag, policy, scope)) return;
  const compared = [...STATE_ATTRIBUTES, "choices", "timeout", "event"].filter((name) =>
    tag.attributes.has(name)
  )
    .map((name) => ` ${name}=${quote(tag.attributes.get(name)!)}`);
  throw badOutput(
    `<${tag.name}${compared.join("")}> with ${
      quote(tag.content.trim())
    } is not allowed in this state`,
    "Emit one of its allowed_transitions",
  );
}

interface MultiFork {
  /** Each with the agreed `next`, whether or not it was written there. */
  forks: Tag[];
  next: string;
  /** From the `<goto>`. */
  parentInput?: string;
  join?: Tag;
}

function isMultiFork(tags: readonly Tag[]): boolean {
  const forks = tags.filter(isFork).length;
  return forks > 1 || (forks === 1 && tags.some(movesParent));
}

/** A `<join>` may stand in place of the `<goto>`. */
function movesParent({ name }: Tag): boolean {
  return name === "goto" || name === "join";
}

function checkMultiForkShape(tags: readonly Tag[]): void {
  const stray = tags.find((tag) => !isFork(tag) && !movesParent(tag));
  if (stray) {
    throw refusal(`A multi-fork cannot hold <${stray.name}>`, "Emit only forks and one <goto>");
  }
  if (tags.filter(movesParent).length > 1) {
    throw refusal("A multi-fork cannot hold more than one <goto> or <join>", "Keep one of them");
  }
  const nested = tags.find((tag) => tag.nested);
  if (nested) {
    const cause = `A <${nested.name}> of the multi-fork is inside another tag or a <print>`;
    throw refusal(cause, "Write the tags one after another");
  }
}

/** Finds the one state that all the tags send the parent to. */
function agreeOnNext(tags: readonly Tag[], resolver: Resolver): MultiFork {
  const forks = tags.filter(isFork);
  const goto = tags.find(movesParent);
  const named = new Set(
    forks.filter((fork) => fork.attributes.get("next")?.trim())
      .map((fork) => resolver.requiredState(fork, "next")),
  );
  if (goto) named.add(resolver.state(goto.content, `target of <${goto.name}>`));
  const [next, other] = named;
  if (next === undefined) {
    throw refusal(
      "The multi-fork does not say where the parent goes on",
      `Add a <goto>, or next="STATE" to a fork`,
    );
  }
  if (other !== undefined) {
    throw refusal(
      `The multi-fork sends the parent to both ${next} and ${other}`,
      "Make every next attribute and the <goto> name the same state",
    );
  }
  return {
    forks: forks.map((fork) => ({
      ...fork,
      attributes: new Map(fork.attributes).set("next", next),
    })),
    next,
    join: goto?.name === "join" ? goto : undefined,
    parentInput: goto?.attributes.get("input"),
  };
}
