// An ask's `who`: the people who may answer it. Nobody else may take its run past it either.

import { z } from "zod";
import { type Actor, isNamedIn, PERSON_NAME, PERSON_NAME_RULE } from "../../base/actor.ts";
import { RaylineError } from "../../base/errors.ts";
import type { OnceStep } from "../../store/checkpoints.ts";
import type { Store } from "../../store/store.ts";

const MAX_NAMES = 100;

export const Who = z.array(z.string().regex(PERSON_NAME, `must be a name of ${PERSON_NAME_RULE}`))
  .min(1).max(MAX_NAMES);

/** Reads `"release-manager, ops"`. Unset unless that is a list of names. */
export function parseWho(text: string): string[] | undefined {
  return Who.safeParse(text.split(",", MAX_NAMES + 1).map((name) => name.trim())).data;
}

export function checkMayAnswer(by: Actor | undefined, who: string[] | undefined): void {
  if (who) check(by, [who], "answer this ask");
}

/**
 * For `--goto`, `--output-json` and a move to a chosen version. Nobody can tell where these lead, so
 * every ask counts: those that are still to come, and those that were answered with a no.
 */
export function checkMaySkip(
  store: Store,
  by: Actor | undefined,
  runId: string,
  declared: string[][],
): void {
  const opened = restrictedAsks(store, runId).map(({ who }) => who);
  check(by, [...declared, ...opened, ...passedAsks(store, runId)], "take this run past an ask");
  const wasOpened = new Set(opened.map(String));
  notePassed(store, runId, declared.filter((who) => !wasOpened.has(String(who))));
}

/** The `who` of each ask that a fork does not put again. Throws unless they all name `by`. */
export function checkMayFork(
  store: Store,
  by: Actor | undefined,
  runId: string,
  { repeats, skippedAsks = [] }: { repeats(step: OnceStep): boolean; skippedAsks?: string[][] },
): string[][] {
  const kept = restrictedAsks(store, runId).filter((ask) => !repeats(ask)).map(({ who }) => who);
  const passed = [...kept, ...skippedAsks, ...passedAsks(store, runId)];
  check(by, passed, "fork this run after an ask");
  return passed;
}

/** Remembers asks that the run may be past with no attempt to show for it, for its own forks. */
export function notePassed(store: Store, runId: string, lists: string[][]): void {
  if (lists.length === 0) return;
  const distinct = new Map([...passedAsks(store, runId), ...lists].map((who) => [`${who}`, who]));
  store.runValues.set.run({ runId, name: "passed_asks", value: [...distinct.values()] });
}

function passedAsks(store: Store, runId: string): string[][] {
  return z.array(z.array(z.string())).default([])
    .parse(store.runValues.byName.get({ runId, name: "passed_asks" })?.value);
}

function restrictedAsks(store: Store, runId: string): (OnceStep & { who: string[] })[] {
  return store.checkpoints.askSteps.all({ runId }).flatMap(({ input, ...step }) => {
    const { who } = z.object({ who: Who.optional() }).parse(input);
    return who ? { ...step, who } : [];
  });
}

/** An empty list stands for names that are not known until the ask opens. */
function check(by: Actor | undefined, lists: string[][], act: string): void {
  if (!by || by.role === "admin") return;
  const who = lists.find((names) => !isNamedIn(names, by));
  if (!who) return;
  throw new RaylineError({
    code: "forbidden",
    message: `${by.name} may not ${act}: it is for ${who.join(", ") || "the people that it names"}`,
    hint: "Leave it to them, or to an admin",
    details: { reason: "who", who },
  });
}
