// The commands in a block of shell, and what the page says that they print.

import { expect } from "expect";
import { parse } from "../../cli/main.ts";

const QUOTED = String.raw`'[^']*'|"(?:\\[^]|[^"\\])*"`;
/** Up to a line end that is not quoted, escaped or after an operator. A comment ends it too. */
const COMMAND = new RegExp(String.raw`(?:${QUOTED}|\\\n|[|&]{2}\n|\|\n|(?! +#)[^\n'"])+`, "y");
const WORD = new RegExp(String.raw`(?:${QUOTED}|[^\s'"])+`, "g");

/** In a `console` block, commands follow `$ `, and the other lines are their output. */
export function commandsOf({ language, text }) {
  const commands = [];
  const prompt = language === "console" ? "$ " : "";
  for (let at = 0; at < text.length; at = text.indexOf("\n", at) + 1 || text.length) {
    const line = text.slice(at).split("\n", 1)[0];
    if (!line.startsWith(prompt)) commands.at(-1).output.push(line);
    else if (!/^\s*(#|$)/.test(line)) {
      COMMAND.lastIndex = at + prompt.length;
      commands.push({ command: COMMAND.exec(text)[0], output: [] });
      at = COMMAND.lastIndex;
    }
  }
  return commands;
}

/** Has the real parser read each `ray` command in the text. Gives how many there were. */
export function parseRayCommands(text) {
  const calls = [...text.replaceAll("\\\n", " ").matchAll(/(?<![\w.@=:-])(?<!dist\/)ray (.*)/g)]
    .filter(({ index, input }) => !/(^|\n| )#[^\n]*$/.test(input.slice(0, index)));
  for (const [, rest] of calls) {
    const words = rest.match(WORD);
    const end = words.findIndex((word) => /^[#|&;>]/.test(word));
    parse(words.slice(0, end < 0 ? undefined : end).map((word) => word.replace(/['"]|\)$/g, "")));
  }
  return calls.length;
}

/** What differs from one run to the next: ids, times, durations, and the padding of columns. */
function withoutDetails(text) {
  return text.replace(/workflow_[\d_-]+|[\w.-]+-[0-9a-f]{8}(?=@)/g, "ID")
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z|\b\d+(\.\d|m\d+)s\b/g, "TIME")
    .replace(/[ \t]+/g, " ").replace(/ $/gm, "").trim();
}

/** `…` stands for any lines if it is alone on its own, and otherwise for a part of one line. */
export function expectOutput(printed, lines) {
  const pattern = withoutDetails(lines.join("\n")).split("\n").map((line) =>
    line === "…" ? "(?:.*\n)*" : `${line.split("…").map(RegExp.escape).join(".*")}\n`
  );
  if (new RegExp(`^${pattern.join("")}$`).test(`${withoutDetails(printed)}\n`)) return;
  expect(printed.trim()).toBe(lines.join("\n"));
}
