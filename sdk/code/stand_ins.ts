// The stand-ins that a test gives `runLocal`. A misspelt one would let the real step run, or leave
// a test that checks less than it seems to, so each must be reached.

import { editDistance } from "../../core/base/edit_distance.ts";
import { type Call, nameOf } from "./replay.ts";

export const OPTION_OF = { step: "steps", wait: "events", ask: "answers", call: "calls" } as const;

type Kind = keyof typeof OPTION_OF;
type Tables = { [Option in typeof OPTION_OF[Kind]]?: Record<string, unknown> };

export class StandIns {
  readonly #tables: Tables;
  readonly #source: string;
  #unreached: { kind: Kind; name: string }[];

  /** `source` is the text of the workflow's function. */
  constructor(tables: Tables, source: string) {
    this.#tables = tables;
    this.#source = source;
    this.#unreached = (Object.keys(OPTION_OF) as Kind[])
      .flatMap((kind) =>
        Object.keys(tables[OPTION_OF[kind]] ?? {}).map((name) => ({ kind, name }))
      );
  }

  noteReached(call: Call): void {
    const names = [call.key, nameOf(call.key)];
    this.#unreached = this.#unreached
      .filter(({ kind, name }) => kind !== call.kind || !names.includes(name));
  }

  find({ kind, key }: Call): ((given: unknown, key: string) => unknown) | undefined {
    const table = kind !== "sleep" && this.#tables[OPTION_OF[kind]] || {};
    const found = [key, nameOf(key)].find((name) => Object.hasOwn(table, name));
    if (found === undefined) return undefined;
    const standIn = table[found];
    return typeof standIn === "function" ? standIn as () => unknown : () => standIn;
  }

  /** Why this step, which has no stand-in, must not really run: one seems to be meant for it. */
  objectionTo({ key }: Call): string | undefined {
    const own = nameOf(key);
    const meant = this.#unreached.find(({ kind, name }) =>
      kind === "step"
        ? this.#isMisspelling(nameOf(name), own)
        : name === own && this.#count(own) < 2
    );
    return meant &&
      `The step "${key}" was about to really run, but ${OPTION_OF[meant.kind]} has a stand-in ` +
        `for "${meant.name}", which the run has not reached. Give runLocal steps: { "${own}": … }`;
  }

  checkAllReached(calledKeys: string[]): void {
    const [first] = this.#unreached;
    if (!first) return;
    const called = [...new Set(calledKeys.map(nameOf))].slice(0, 20).join(", ") || "nothing";
    throw new Error(
      `${OPTION_OF[first.kind]} has a stand-in for "${first.name}", which the run never reached. ` +
        `Correct it or remove it. The run called: ${called}`,
    );
  }

  /** A name that the function spells out is another call's, and so is one with another number. */
  #isMisspelling(given: string, real: string): boolean {
    const plain = (name: string) => name.toLowerCase().replace(/[\d_ .:@-]/g, "");
    const digits = (name: string) => name.replace(/\D/g, "");
    if (given === real || digits(given) !== digits(real) || this.#count(given) > 0) return false;
    const [a, b] = [plain(given), plain(real)];
    const sorted = (name: string) => [...name].sort().join("");
    const edits = editDistance(a, b);
    return edits <= (b.length < 8 ? 1 : 2) && edits < b.length ||
      (edits === 2 && sorted(a) === sorted(b));
  }

  /** How often the function has this name in quotes. */
  #count(name: string): number {
    return this.#source.replace(/['`]/g, '"').split(`"${name}"`).length - 1;
  }
}
