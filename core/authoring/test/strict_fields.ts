import { didYouMean } from "../../forms/state/scopes/nearest_name.ts";
import { problemAt, quote } from "../../forms/state/scopes/problems.ts";
import { Fields } from "../../forms/state/scopes/yaml_fields.ts";
import type { YamlValue } from "../../forms/state/scopes/yaml_tree.ts";
import type { Written } from "./test_case.ts";

/** Refuses a key that is unknown or has no value: ignoring one would let a test check nothing. */
export class StrictFields extends Fields {
  constructor(mapping: YamlValue | undefined, owner: string, known: readonly string[]) {
    super(mapping, owner);
    for (const [key, value] of this.members) {
      if (!known.includes(key)) {
        const hint = didYouMean(key, known) ?? `The keys here are ${known.join(", ")}`;
        throw problemAt(value, `unknown key ${quote(key)} in ${owner}`, hint);
      }
      if (value.scalar === null) {
        const hint = 'Indent its value under it, write "" for an empty text, or remove it';
        throw problemAt(value, `${key} of ${owner} has no value`, hint);
      }
    }
  }

  written(key: string): Written | undefined {
    const text = this.text(key);
    return text === undefined ? undefined : { at: this.get(key)!, text };
  }

  /** Refuses `key` beside any of `others`. */
  excludes(key: string, ...others: string[]): void {
    const value = this.get(key);
    const other = others.find((name) => this.get(name));
    if (value && other) {
      throw problemAt(value, `${key} and ${other} cannot both be given`, "Keep one of them");
    }
  }
}
