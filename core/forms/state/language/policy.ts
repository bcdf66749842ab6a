import { isTagName, STATE_ATTRIBUTES, type Tag, TAG_CONTENT } from "../../../base/tags/tags.ts";
import { type Choice, splitChoices } from "../../../engine/asks/choices.ts";
import { type PolicyEntry, type Scope, statesCalled, withoutExtension } from "../scopes/scope.ts";

export function isAllowed(tag: Tag, policy: readonly PolicyEntry[], scope: Scope): boolean {
  return policy.length === 0 || policy.some((entry) => matches(tag, entry, scope));
}

/** The tag that a policy stands for, if it leaves nothing to choose. */
export function implicitTag(policy: readonly PolicyEntry[]): Tag | undefined {
  const [entry] = policy;
  if (!entry || policy.length > 1 || !isTagName(entry.tag) || entry.tag === "ask") return undefined;
  const content = entry.tag === "result" ? entry.payload : entry.target;
  if (content === undefined) return undefined;
  const attributes = new Map(Object.entries(entry.attributes));
  return { name: entry.tag, attributes, content, nested: false };
}

/** The entry as a model should write it, with `...` for what is left to the model. */
function formatEntry({ tag, target, payload, attributes }: PolicyEntry): string {
  const formatted = Object.entries({ ...requiredAttributes(tag, attributes), ...attributes })
    .map(([name, value]) => value.includes('"') ? ` ${name}='${value}'` : ` ${name}="${value}"`);
  return `<${tag}${formatted.join("")}>${target ?? payload ?? "..."}</${tag}>`;
}

function requiredAttributes(tag: string, given: Record<string, string>): Record<string, string> {
  if (given.choices ?? given.until) return {};
  if (tag === "sleep") return { for: "..." };
  if (tag === "wait") return { event: "..." };
  if (/^(call|function)(-workflow)?$/.test(tag)) return { return: "..." };
  return /^(ask|fork|fork-workflow)$/.test(tag) ? { next: "..." } : {};
}

function matches(tag: Tag, entry: PolicyEntry, scope: Scope): boolean {
  if (entry.tag !== tag.name) return false;
  const kind = TAG_CONTENT[tag.name];
  const content = tag.content.trim();
  const { target, payload, attributes } = entry;
  if (payload !== undefined && (kind !== "payload" || payload.trim() !== content)) return false;
  if (target !== undefined) {
    const agrees = kind === "state"
      ? isSameState(target, content, scope)
      : kind === "locator" && target.trim() === content;
    if (!agrees) return false;
  }
  const choices = tag.name === "ask"
    ? splitChoices(tag.attributes.get("choices") ?? "")
    : undefined;
  if (tag.name === "ask" && !choicesAgree(choices, attributes, scope)) return false;
  if ((tag.name === "ask" || tag.name === "wait") && !keepsListedWait(tag, attributes)) {
    return false;
  }
  return STATE_ATTRIBUTES.every((name) => {
    if (name === "next" && choices) return true;
    const listed = attributes[name];
    return listed === undefined || isSameState(listed, tag.attributes.get(name) ?? "", scope);
  });
}

/** A model must not bypass an ask or a wait by choosing its own timeout or event, hide a diff, or choose who answers. */
function keepsListedWait({ attributes: emitted }: Tag, listed: Record<string, string>): boolean {
  if (emitted.has("timeout_next") && listed.timeout_next === undefined) return false;
  if (listed.who !== undefined && !emitted.has("who")) return false;
  return ["timeout", "event", "diff", "who"].every((name) =>
    listed[name] === undefined || listed[name].includes("{{") ||
    listed[name].trim() === emitted.get(name)?.trim()
  );
}

/** Choices decide where an agent goes, so they must be the entry's, or all lead to its `next`. */
function choicesAgree(
  emitted: Choice[] | undefined,
  entry: Record<string, string>,
  scope: Scope,
): boolean {
  const listed = splitChoices(entry.choices ?? "");
  if (!listed) {
    // Choices that name states and do not parse must not open every state.
    if (entry.choices?.includes(":")) return false;
    return entry.next === undefined ||
      (emitted ?? []).every(({ next }) => isSameState(entry.next!, next, scope));
  }
  return emitted?.length === listed.length &&
    listed.every(({ label, next }) =>
      emitted.some((choice) =>
        choice.label.toLowerCase() === label.toLowerCase() && isSameState(next, choice.next, scope)
      )
    );
}

function isSameState(listedName: string, emittedName: string, scope: Scope): boolean {
  const [listed, emitted] = [listedName.trim(), emittedName.trim()];
  if (listed === emitted || listed === withoutExtension(emitted)) return true;
  const [ofEntry, ofTag] = [statesCalled(scope, listed), statesCalled(scope, emitted)];
  return ofEntry.length === 1 && ofTag.length === 1 && ofEntry[0] === ofTag[0];
}

/** The prompt for another turn, after an answer that led nowhere because of `problem`. */
export function reminderPrompt(
  renderedPrompt: string,
  policy: readonly PolicyEntry[],
  problem: string,
): string {
  const listed = policy.map((entry, index) => `${index + 1}. ${formatEntry(entry)}`);
  const which = listed.length > 0
    ? "from this list, filling in any ... yourself"
    : "as the task says";
  return [
    renderedPrompt,
    "---",
    `Your last answer could not be used: ${problem}`,
    `Answer again with exactly one transition tag ${which}. ` +
    "Quote no other tag, not even as an example.",
    ...listed.length > 0 ? [listed.join("\n")] : [],
  ].join("\n\n");
}
