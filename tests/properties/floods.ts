// Gives each parser its worst texts, at a size that only a linear parser gets through: going over
// such a text again at each of its pieces would take some 10^12 steps.

import { parseDuration, parseInstant } from "../../core/duration.ts";
import { pickChoice, splitChoices } from "../../core/states/language/choices.ts";
import { render as renderPrompt } from "../../core/states/language/template.ts";
import { parsePath } from "../../core/steps/language/path.ts";
import { render, splitTemplate } from "../../core/steps/language/template.ts";

const FLOOD_CHARS = 4_000_000;
const YES = [{ label: "yes", next: "A" }];

const FLOODS = {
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
