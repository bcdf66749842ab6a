import { relative } from "node:path";
import { type Agent, type Location, MAIN_AGENT } from "../../forms/state/agent.ts";
import { problemAt } from "../../forms/state/scopes/problems.ts";
import { type Scope, stemOf } from "../../forms/state/scopes/scope.ts";
import { mismatch } from "./mismatches.ts";
import type { StateRef, TestCase } from "./test_case.ts";

const MAX_VISITS = 1000;
const MAX_VISITS_SHOWN = 30;

export type Visit = Pick<Location, "scope" | "state">;

/** A state's name, as a test would write it. */
export function nameOf({ location }: Scope, { scope, state }: Visit): string {
  return scope === location ? stemOf(state) : `${relative(location, scope)}/${stemOf(state)}`;
}

/** The states that each agent has been in, checked against the test as they come. */
export class VisitLog {
  readonly #test: TestCase;
  readonly #byAgent = new Map<string, Visit[]>();
  readonly #lastStep = new Map<string, number>();
  #count = 0;

  constructor(test: TestCase) {
    this.#test = test;
  }

  get visits(): Visit[] {
    return [...this.#byAgent.values()].flat();
  }

  /** A retry or a reminder is part of the same visit. */
  note({ id, location, counts }: Agent): void {
    if (this.#lastStep.get(id) === counts.steps) return;
    this.#lastStep.set(id, counts.steps);
    const visits = this.#byAgent.get(id) ?? [];
    this.#byAgent.set(id, visits);
    visits.push({ scope: location.scope, state: location.state });
    if (++this.#count > MAX_VISITS) {
      const cause = `the run has been through ${MAX_VISITS} states and has not ended`;
      throw problemAt({ file: this.#test.file }, cause, "Give it a turn that leaves its loop");
    }
    const expected = this.#test.expect.states.get(id);
    if (!expected) return;
    const next = expected.states[visits.length - 1];
    if (next?.scope.location === location.scope && next.state === location.state) return;
    const wanted = next ? this.#nameOfRef(next) : "no more";
    const got = nameOf(this.#test.scope, location);
    const cause = `state ${visits.length} of ${id}: expected ${wanted}, got ${got}`;
    throw mismatch(next?.at ?? expected.at, cause);
  }

  checkComplete(): void {
    for (const [id, { at, states }] of this.#test.expect.states) {
      const visits = this.#byAgent.get(id);
      if (!visits) {
        const agents = [...this.#byAgent.keys()].slice(0, MAX_VISITS_SHOWN).join(", ");
        throw problemAt(at, `there was no agent ${id}`, `The agents were ${agents}`);
      }
      const missed = states[visits.length];
      if (!missed) continue;
      const cause = `state ${visits.length + 1} of ${id}: expected ${this.#nameOfRef(missed)}`;
      throw mismatch(missed.at, `${cause}, but it went no further`);
    }
  }

  /** The main agent's last states. */
  toString(): string {
    const visits = this.#byAgent.get(MAIN_AGENT) ?? [];
    const names = visits.slice(-MAX_VISITS_SHOWN).map((visit) => nameOf(this.#test.scope, visit));
    return (visits.length > names.length ? ["…", ...names] : names).join(", ");
  }

  #nameOfRef({ scope, state }: StateRef): string {
    return nameOf(this.#test.scope, { scope: scope.location, state });
  }
}
