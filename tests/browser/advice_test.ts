// The page has no command line, so no message that can reach it may send its reader to a flag.

import { globSync, readFileSync } from "node:fs";
import { expect } from "expect";
import { REWORDINGS, withPageAdvice } from "../../ui/text/advice.ts";
import { inRepository } from "../support/ray.ts";

/** Only the command line shows what these files say. */
const NOT_FOR_THE_PAGE = /^(authoring|services)\/|maintenance|doctor|local_run|postgres\/connect/;
const COMMENT = /^\s*(\/\/|\/?\*)/;
const FLAG = /\s--[a-z]/;
/** Whole commands, and advice to someone who ran one. */
const COMMAND =
  /\bpi ("\$@"|--)|set -- |`ray (runs|keys) |ray worker --|ray --list|--on-ask=|--continue-session|--acp\]|fetch.* --/;

const lines = ["core", "sdk/code"].map(inRepository)
  .flatMap((cwd) => globSync("**/*.ts", { cwd }).map((path) => ({ cwd, path })))
  .filter(({ path }) => !NOT_FOR_THE_PAGE.test(path))
  .flatMap(({ cwd, path }) => readFileSync(`${cwd}/${path}`, "utf8").split("\n"))
  .filter((line) => !COMMENT.test(line) && !COMMAND.test(line));

Deno.test("ui/text/advice.ts rewords every message of the core that names a flag", () => {
  expect(lines.map(withPageAdvice).filter((line) => FLAG.test(line))).toEqual([]);
});

Deno.test("ui/text/advice.ts rewords nothing that the core no longer says", () => {
  const isSaid = ([advice]) => lines.some((line) => line.replace(advice, "") !== line);
  expect(REWORDINGS.filter((rewording) => !isSaid(rewording))).toEqual([]);
});
