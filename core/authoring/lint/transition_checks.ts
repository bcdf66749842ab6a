// Checks of one state's transitions, and of the paths that they make.

import { parseDuration, parseInstant } from "../../base/duration.ts";
import { didYouMean } from "../../base/text.ts";
import { choicesOf, splitChoices } from "../../engine/asks/choices.ts";
import { parseWho } from "../../engine/asks/who.ts";
import {
  distancesFrom,
  type Outline,
  type OutlinedState,
  type Reference,
  resultStatesFrom,
  type Transition,
} from "../../forms/state/analysis/outline.ts";
import { isComputed, TASK_VALUES } from "../../forms/state/analysis/tags.ts";
import { parseSwitch } from "../../forms/state/language/ask.ts";
import {
  fixForMalformed,
  fixForMisplaced,
  malformedAttributes,
  strayAttributes,
  TAG_ATTRIBUTES,
} from "../../forms/state/language/attributes.ts";
import { quote } from "../../forms/state/scopes/problems.ts";
import { stemOf } from "../../forms/state/scopes/scope.ts";
import type { StateFindings } from "./finding.ts";

const ATTRIBUTE_FORMATS = [
  { tags: ["sleep"], name: "for", read: parseDuration, example: "10m" },
  { tags: ["sleep"], name: "until", read: parseInstant, example: "2030-01-31T09:00:00Z" },
  { tags: ["ask", "wait"], name: "timeout", read: parseDuration, example: "2h" },
  { tags: ["ask"], name: "choices", read: splitChoices, example: "approve:SHIP,reject:FIX" },
  { tags: ["ask"], name: "who", read: parseWho, example: "release-manager,ops" },
  { tags: ["ask"], name: "diff", read: parseSwitch, example: "true" },
];

export function* checkTransitions(transitions: Transition[], outline: Outline): StateFindings {
  for (const transition of transitions) {
    if (transition.to) yield* checkReference("target", transition.to, transition, outline);
    for (const [attribute, reference] of transition.onward) {
      yield* checkReference(attribute, reference, transition, outline);
    }
    yield* checkMalformedAttributes(transition);
    yield* checkRequiredAttributes(transition);
    yield* checkStrayAttributes(transition);
    yield* checkTask(transition);
    yield* checkWaitingAttributes(transition);
  }
  yield* checkForks(transitions);
}

function* checkReference(
  role: string,
  { name, files }: Reference,
  { tag, line }: Transition,
  { states }: Outline,
): StateFindings {
  const subject = `the ${role} ${quote(name)} of <${tag}>`;
  if (files.length === 0) {
    const fix = didYouMean(stemOf(name), states.keys().map(stemOf)) ??
      "Correct the name, or add the state";
    const check = role === "return" ? "missing-return" : "missing-target";
    yield { check, line, text: `${subject} does not exist. ${fix}` };
  } else if (files.length > 1) {
    const text = `${subject} fits ${files.join(" and ")}. Add the extension, or rename one`;
    yield { check: "ambiguous-state-resolution", line, text };
  }
}

function* checkMalformedAttributes({ tag, malformed, line }: Transition): StateFindings {
  for (const name of malformedAttributes(tag, malformed)) {
    const text = `${name} of <${tag}> is malformed. ${fixForMalformed(name)}`;
    yield { check: "invalid-attribute", line, text };
  }
}

function* checkRequiredAttributes(transition: Transition): StateFindings {
  const { tag, shape, line, target, isInPolicy } = transition;
  const subject = target === undefined ? `<${tag}>` : `<${tag}> of ${quote(target)}`;
  if (shape.flow === "calls" && !has("return", transition)) {
    const text = `${subject} has no return. Name the state that gets its result`;
    yield { check: "missing-return", line, text };
  }
  if (
    shape.flow === "waits" && isInPolicy && !has("next", transition) && !has("choices", transition)
  ) {
    const text = `${subject} has no next. Name the state that goes on afterwards`;
    yield { check: "missing-ask-next", line, text };
  }
}

function* checkWaitingAttributes(transition: Transition): StateFindings {
  const { tag, attributes, line, isInPolicy } = transition;
  const check = "invalid-attribute";
  for (const { tags, name, read, example } of ATTRIBUTE_FORMATS) {
    const value = name === "choices" ? choicesOf(attributes) : attributes.get(name);
    if (!tags.includes(tag) || value === undefined || isComputed(value)) continue;
    if (read(value) !== undefined) continue;
    const text = `${name} of <${tag}> cannot be ${quote(value)}. Write it like ${example}`;
    yield { check, line, text };
  }
  if (tag === "wait" && !isInPolicy && !has("event", transition)) {
    yield { check, line, text: "<wait> has no event. Name the one that it waits for" };
  }
}

function* checkStrayAttributes({ tag, attributes, line }: Transition): StateFindings {
  // `checkTask` reports a misplaced `task`.
  for (const name of strayAttributes(tag, attributes).filter((name) => name !== "task")) {
    const fix = fixForMisplaced(name);
    if (fix) {
      const check = name === "cd" ? "unsupported-cd-attribute" : "unsupported-attribute";
      yield { check, line, text: `<${tag}> cannot have ${name}. ${fix}` };
    } else {
      const text = `the attribute ${quote(name)} of <${tag}> is ignored. ` +
        (didYouMean(name, TAG_ATTRIBUTES[tag]) ?? "Remove it");
      yield { check: "unknown-attribute", line, text };
    }
  }
}

function* checkTask({ tag, shape, attributes, line }: Transition): StateFindings {
  const task = attributes.get("task");
  if (task === undefined) return;
  const isKnown = TASK_VALUES.includes(task);
  if (!isKnown && !isComputed(task)) {
    const text = `task of <${tag}> cannot be ${quote(task)}. Use ${TASK_VALUES.join(" or ")}`;
    yield { check: "invalid-task-value", line, text };
  }
  if (!shape.tasks || (isKnown && !shape.tasks.includes(task))) {
    const text = `task=${quote(task)} has no effect on <${tag}>. Remove it`;
    yield { check: "unsupported-task-attribute", line, text };
  }
}

function* checkForks(transitions: Transition[]): StateFindings {
  const forks = transitions.filter(({ shape }) => shape.flow === "forks");
  if (!forks[0]) return;
  const { tag, line } = forks[0];
  if (
    !forks.some((fork) => has("next", fork)) &&
    !transitions.some(({ tag }) => tag === "goto" || tag === "join")
  ) {
    const text = `<${tag}> leaves its parent nowhere to go. Add a next, or a <goto>`;
    yield { check: "missing-fork-next", line, text };
  }
  const nexts = new Set(
    forks.flatMap(({ onward }) => onward.get("next") ?? [])
      .map(({ name, files }) => files[0] ?? name),
  );
  if (nexts.size > 1) {
    const text = `the forks disagree on next: ${[...nexts].map(quote).join(", ")}. ` +
      "Forks that are emitted together must name one state";
    yield { check: "fork-next-mismatch", line, text };
  }
  // A join to another state is most likely on another branch, such as the end of a forking loop.
  const join = transitions.find(({ tag, to }) =>
    tag === "join" && to && nexts.has(to.files[0] ?? to.name)
  );
  if (join) {
    const text = "a <join> beside a fork with next is ignored, so nothing waits. Remove the next";
    yield { check: "ignored-join", line: join.line, text };
  }
}

function has(attribute: string, { attributes }: Transition): boolean {
  return Boolean(attributes.get(attribute)?.trim());
}

export function pathChecker(outline: Outline): (outlined: OutlinedState) => StateFindings {
  const reached = distancesFrom(outline, [...outline.entries, ...outline.cleanups]);
  // A broken file's transitions are unknown, and it is reported already.
  const neverReturns = (file: string): boolean =>
    outline.states.get(file)?.state.type !== "broken" &&
    resultStatesFrom(outline, [file]).length === 0;

  return function* ({ state, transitions }): StateFindings {
    if (outline.entries.length > 0 && !reached.has(state.name)) {
      const text = "no path leads here from the entry state. Add a transition, or delete it";
      yield { check: "unreachable-state", line: state.line, text };
    }
    if (state.type === "prompt" && transitions.length === 0) {
      const text = "the prompt has no transition. Show the model a tag, or add allowed_transitions";
      yield { check: "dead-end-state", line: state.line, text };
    }
    for (const { tag, shape, to, line } of transitions) {
      if (shape.flow !== "calls") continue;
      for (const callee of to?.files.filter(neverReturns) ?? []) {
        const text = `<${tag}> never returns, since ${callee} cannot reach a <result>. Add one`;
        yield { check: "call-without-result-path", line, text };
      }
    }
  };
}
