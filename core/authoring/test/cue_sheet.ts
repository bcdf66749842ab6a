import type { Agent } from "../../forms/state/agent.ts";
import { type Position, problemAt } from "../../forms/state/scopes/problems.ts";
import { nameOf, type Visit } from "./trail.ts";
import type { Cue, TestCase } from "./test_case.ts";

/** Hands out one section of a test, turn by turn. */
export class CueSheet<Entry> {
  readonly #test: TestCase;
  readonly #section: string;
  readonly #cues: Cue<Entry>[];
  readonly #used = new Map<Cue<Entry>, number>();

  constructor(test: TestCase, section: string, cues: Cue<Entry>[]) {
    this.#test = test;
    this.#section = section;
    this.#cues = cues;
  }

  serves(agent: Agent): boolean {
    return this.#cueFor(agent) !== undefined;
  }

  /** `need` says what the state does, as in "needs a reply". */
  take(agent: Agent, need: string): Entry & { at: Position } {
    const cue = this.#cueFor(agent);
    const name = this.#nameOf(agent.place);
    if (!cue) {
      const cause = `${name} ${need}, and the test gives none`;
      throw problemAt({ file: this.#test.file }, cause, `Add ${name} under ${this.#section}`);
    }
    const used = this.#used.get(cue) ?? 0;
    const entry = cue.entries[cue.repeats ? 0 : used];
    if (!entry) {
      const cause = `${name} ${need} for turn ${used + 1}, and the test gives only ${used}`;
      throw problemAt(cue.at, cause, "Add one to the list");
    }
    this.#used.set(cue, used + 1);
    return entry;
  }

  checkUsedUp(): void {
    for (const cue of this.#cues) {
      const used = this.#used.get(cue) ?? 0;
      const left = cue.entries[used];
      if (!left) continue;
      const name = this.#nameOf({ scope: cue.scope.location, state: cue.state });
      const cause = `turn ${used + 1} of ${name} under ${this.#section} never came`;
      throw problemAt(left.at, cause, "Remove it, or see why the run went another way");
    }
  }

  #cueFor({ id, place }: Agent): Cue<Entry> | undefined {
    const here = this.#cues
      .filter(({ scope, state }) => scope.location === place.scope && state === place.state);
    return here.find(({ agentId }) => agentId === id) ?? here.find(({ agentId }) => !agentId);
  }

  #nameOf(visit: Visit): string {
    return nameOf(this.#test.scope, visit);
  }
}
