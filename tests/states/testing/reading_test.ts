import { expect } from "expect";
import { isWorkflow } from "../../../core/forms/state/scopes/discovery.ts";
import { findSuites } from "../../../core/authoring/test/discovery.ts";
import { createFolder } from "../../support/folder.ts";
import { verdict } from "./trial.ts";

Deno.test("a mistake in a test gives its line, its cause and its fix", async () => {
  using folder = createFolder({ "flow/START.sh": "exit 1", "flow/WRITE.md": "Write" });
  const mistakes = [
    ["", "it.yaml:1: the test expects nothing. Add expect"],
    ["- a list", "the test is not a mapping"],
    ["input: [a\nexpect: 1", "invalid YAML"],
    ["name: a\nexpet: {}", 'it.yaml:2: unknown key "expet" in the test. Did you mean expect?'],
    ["expect:\n  result:", "it.yaml:2: result of expect has no value"],
    ["expect: { result: a, failure: b }", "failure and result cannot both be given"],
    ["expect: { states: START }", "Write them as [START, NEXT]"],
    ["expect:\n  states:\n    - STRAT", /it.yaml:3: State "STRAT" does not exist.*mean START.sh/],
    ["replies:\n  START: hi", 'it.yaml:2: "START.sh" is a script. Move it under scripts'],
    ["replies: { WRITE: a, WRITE.md: b }", "WRITE.md is given twice"],
    ["replies: { WRITE: [[a]] }", "a reply is not a mapping"],
    ["scripts: { START: { exit: 256 } }", "a whole number from 0 to 255"],
    ["asks:\n  START:", "it.yaml:2: answer of an ask has no value"],
    ["asks: { START: { timeout: 5m } }", "Make it true, or leave it out"],
    ["asks: { START: { files: [gone.pdf] } }", "there is no file"],
    ["asks: { START: { files: [it.yaml, ./it.yaml] } }", "two uploads are named"],
    ["waits: { START: { timeout: true, payload: 1 } }", "cannot both be given"],
    ["environment: { A=B: c }", 'no process can have the variable "A=B"'],
    ["time_limit: 30", "a duration such as 90s"],
    ["working_directory: gone", "a folder that exists"],
  ];
  for (const [text, message] of mistakes) expect(await verdict(folder, text)).toMatch(message);
});

Deno.test("tests are found under folders and beside files, and other tools' are not", async () => {
  const flow = "states: { START: { sh: exit } }";
  using folder = createFolder({
    "deep/one/START.sh": "",
    "deep/one/tests/a.yaml": "",
    "deep/one/tests/b.yml": "",
    "deep/one/tests/fixtures/c.yaml": "",
    "two.yaml": flow,
    "two.test.yaml": "expect:\nstates: [START]",
    "two.slow.test.yaml": "",
    "two.v2.yaml": flow,
    "two.v2.test.yaml": "",
    "compose.yaml": "services: {}",
    "compose.test.yaml": "",
    "stray.test.yaml": "",
    "tests/other.yaml": "",
    "node_modules/x/START.sh": "",
    "node_modules/x/tests/a.yaml": "",
  });
  Deno.symlinkSync(folder.dir, folder.path("deep/circle"));
  const found = async (...paths) =>
    (await findSuites(paths.map(folder.path)))
      .map(({ files }) => files.map((file) => file.slice(folder.dir.length + 1)));
  const one = ["deep/one/tests/a.yaml", "deep/one/tests/b.yml"];
  const two = ["two.slow.test.yaml", "two.test.yaml"];

  expect(await found(".")).toEqual([["two.v2.test.yaml"], two, one]);
  expect(await found("deep/one/tests", "deep/one", "two.yaml")).toEqual([one, two]);
  expect(await found(one[1], two[0])).toEqual([[one[1]], [two[0]]]);
  await expect(found("stray.test.yaml")).rejects.toThrow("beside no workflow");
  await expect(found("tests")).rejects.toThrow("There are no tests");
  expect(await isWorkflow(folder.path("two.test.yaml"))).toBe(false);
});
