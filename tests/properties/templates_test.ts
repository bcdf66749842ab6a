import { expect } from "expect";
import * as fc from "fast-check";
import { insertedChars, render as renderPrompt } from "../../core/forms/state/language/template.ts";
import { follow, parsePath, render, splitTemplate } from "../../core/base/expressions/path.ts";
import { holds, textOf } from "./support.ts";

const name = fc.oneof(
  fc.stringMatching(/^[a-z0-9_é-]{1,8}$/),
  fc.constantFrom("constructor", "length", "__proto__"),
);
const path = fc.tuple(name, fc.array(fc.oneof(name, fc.nat(5)), { maxLength: 8 }))
  .map(([first, rest]) => [first, ...rest]);
const spell = (parts) =>
  parts.map((part) => typeof part === "number" ? `[${part}]` : `.${part}`).join("").slice(1);
const templateText = textOf("${", "}", "$", "{", "a", ".", " ", "é😀");

Deno.test("a path reads back as it was spelled, and leads to what was put there", () =>
  holds(path, fc.jsonValue(), (parts, value) => {
    const nested = parts.reduceRight(
      (inner, part) =>
        typeof part === "number" ? [...Array(part).fill(null), inner] : { [part]: inner },
      value,
    );
    expect(parsePath(` ${spell(parts)} `)).toEqual(parts);
    expect(follow(nested, parts)).toBe(value);
  }));

Deno.test("no text is taken for a path that it does not spell", () =>
  holds(textOf("a", "7", ".", "[", "]", "[1]", "$", "{", " ", "-"), (text) => {
    expect([undefined, text.trim()]).toContain(parsePath(text) && spell(parsePath(text)));
  }));

Deno.test("a path finds nothing but data", () =>
  holds(fc.constantFrom({}, [], "text", 7, null), path, (start, parts) => {
    expect(follow(start, parts)).toBe(null);
  }));

Deno.test("a step's template splits without loss, unless a ${ never closes", () =>
  holds(templateText, (text) => {
    const joined = splitTemplate(text)?.map((part, at) => at % 2 ? `\${${part}}` : part).join("");
    expect(joined).toBe(/\$\{[^}]*$/.test(text) ? undefined : text);
  }));

Deno.test("a lone path keeps its value's type, and JSON without one is left as it is", () =>
  holds(path, fc.jsonValue(), (parts, value) => {
    expect(render({ "${key}": [`\${${spell(parts)}}`] }, () => value))
      .toEqual({ "${key}": [value] });
    fc.pre(!JSON.stringify(value).includes("${"));
    expect(JSON.stringify(render(value, () => "read"))).toBe(JSON.stringify(value));
  }));

Deno.test("a step's template reads each path once, and never what it has inserted", () =>
  holds(fc.array(path, { minLength: 1 }), templateText, (paths, inserted) => {
    const read = [];
    const template = paths.map((parts) => `<\${${spell(parts)}}>`).join("");
    expect(render(template, (parts) => (read.push(parts), inserted)))
      .toBe(`<${inserted}>`.repeat(paths.length));
    expect(read).toEqual(paths);
  }));

Deno.test("a prompt's placeholder is filled once, and its size is known beforehand", () => {
  const promptText = textOf("{{a}}", "{{b}}", "{{", "}}", "{", "a", "$&", "$1", " ");
  holds(promptText, promptText, (text, value) => {
    const variables = new Map([["a", value]]);
    const between = text.split("{{a}}");
    expect(renderPrompt(text, variables)).toBe(between.join(value));
    expect(insertedChars(text, variables)).toBe((between.length - 1) * value.length);
  });
});
