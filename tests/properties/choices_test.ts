import { expect } from "expect";
import * as fc from "fast-check";
import { pickChoice, splitChoices } from "../../core/engine/asks/choices.ts";
import { holds, textOf } from "./support.ts";

// So few letters that one label often begins another.
const word = fc.stringMatching(/^[noé]{1,4}$/);
const choices = fc.uniqueArray(word, { minLength: 1, maxLength: 6 })
  .map((labels) => labels.map((label, at) => ({ label, next: `STATE_${at}` })));
const spell = (listed) => listed.map(({ label, next }) => `${label} : ${next}`).join(", ");

Deno.test("choices read back as they were written, unless a label comes twice", () =>
  holds(choices, (listed) => {
    expect(splitChoices(spell(listed))).toEqual(listed);
    const again = { label: listed[0].label.toUpperCase(), next: "OTHER" };
    expect(splitChoices(spell([...listed, again]))).toBeUndefined();
  }));

Deno.test("no part of a list of choices is dropped in silence", () =>
  holds(textOf("a:A", "b:B", ",", ",c:C", ":", " "), (text) => {
    const respelled = splitChoices(text)?.map(({ label, next }) => `${label}:${next}`).join();
    expect([undefined, text.replaceAll(" ", "")]).toContain(respelled?.replaceAll(" ", ""));
  }));

Deno.test("a label picks its own choice in any letter case, whatever the comment says", () => {
  const separator = fc.constantFrom(" ", ": ", ",", ". ", "\n");
  holds(choices, fc.nat(), separator, word, (listed, at, between, comment) => {
    const choice = listed[at % listed.length];
    expect(pickChoice(listed, choice.label)).toEqual({ ...choice, comment: "" });
    expect(pickChoice(listed, ` ${choice.label.toUpperCase()}${between}${comment}\n`))
      .toEqual({ ...choice, comment });
  });
});

Deno.test("an answer whose first word is no label picks nothing", () =>
  holds(choices, word, fc.constantFrom("", "?", "'t"), (listed, first, ending) => {
    fc.pre(ending !== "" || listed.every(({ label }) => label !== first));
    expect(pickChoice(listed, `${first}${ending} ${listed[0].label}`)).toBeUndefined();
  }));
