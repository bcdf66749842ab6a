// Gives each parser its worst texts, at a size that only a linear parser gets through: going over
// such a text again at each of its pieces would take some 10^12 steps.

import { parseDuration, parseInstant } from "../../core/base/duration.ts";
import { pickChoice, splitChoices } from "../../core/engine/asks/choices.ts";
import { PrintScanner } from "../../core/base/tags/print_scanner.ts";
import { TagScanner } from "../../core/base/tags/tag_scanner.ts";
import { render as renderPrompt } from "../../core/forms/state/language/template.ts";
import { parsePath, render, splitTemplate } from "../../core/base/expressions/path.ts";

const FLOOD_CHARS = 4_000_000;
const YES = [{ label: "yes", next: "A" }];

/** Inside an opening that never closes, and a few characters at a time as a model streams them. */
const trickled = (Scanner, opening) => (text) => {
  const scanner = new Scanner();
  scanner.push(opening);
  for (let at = 0; at < text.length; at += 16) scanner.push(text.slice(at, at + 16));
  scanner.end?.();
};

const FLOODS = {
  tags: [trickled(TagScanner, "<result>"), "</resul<"],
  attributes: [trickled(TagScanner, "<goto "), `a="`],
  prints: [trickled(PrintScanner, "<print>"), "</prin<"],
  duration: [parseDuration, "1", "1ms", "1."],
  instant: [(text) => parseInstant(`2030-01-01T00:00:00.${text}`), "0", " "],
  path: [parsePath, "a.", "[0]"],
  template: [splitTemplate, "${", "$", "${a}"],
  rendering: [(text) => render(text, () => 1), "${input.a}"],
  prompt: [(text) => renderPrompt(`{{${text}`, new Map([["a", "b"]])), "a", "{", "{{a", "{{a}}"],
  choices: [splitChoices, "yes:SHIP,", ":", " "],
  answer: [(text) => pickChoice(YES, `yes${text}`), " ", "."],
};

for (const [name, [parse, ...pieces]] of Object.entries(FLOODS)) {
  for (const piece of pieces) {
    console.log(`${name} ${JSON.stringify(piece)}`);
    parse(`${piece.repeat(FLOOD_CHARS / piece.length)}!`);
  }
}
console.log("all read");
