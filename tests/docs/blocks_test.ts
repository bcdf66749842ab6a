// Follows each page of the docs from top to bottom. README.md in this folder has the rules.

import { pathToFileURL } from "node:url";
import { expect } from "expect";
import { createFolder } from "../support/folder.ts";
import { inRepository } from "../support/ray.ts";
import { canConfine } from "../support/sandbox.ts";
import { expectOutput, parseRayCommands } from "./commands.ts";
import { saveFile, tryWorkflow } from "./files.ts";
import { PAGES } from "./pages.ts";
import { openSession } from "./session.ts";
import { SETUPS } from "./setups.ts";

/** The page's blocks, each with what its setup adds to it. */
function blocksOf({ path, blocks }) {
  const notes = new Map();
  for (const [excerpt, note] of Object.entries(SETUPS[path]?.blocks ?? {})) {
    const meant = blocks.filter(({ text }) => text.includes(excerpt));
    if (meant.length !== 1) throw new Error(`${meant.length} blocks of ${path} hold: ${excerpt}`);
    notes.set(meant[0], note);
  }
  return blocks.map((block) => ({ ...block, ...notes.get(block) }));
}

function moduleOf(block, blocks) {
  const earlier = block.continues ? blocks[blocks.indexOf(block) - 1] : undefined;
  const sdk = JSON.stringify(pathToFileURL(inRepository("dist/sdk.js")));
  return [block.given, earlier && moduleOf(earlier, blocks), block.text, "export {};"].join("\n")
    .replaceAll('"rayline"', sdk);
}

/** The project's own config says which zod to import. */
async function deno(command, ...args) {
  const { success, stdout, stderr } = await new Deno.Command(Deno.execPath(), {
    args: [command, "--quiet", "--config", inRepository("deno.json"), ...args],
    env: { NO_COLOR: "1" },
    signal: AbortSignal.timeout(60_000),
  }).output();
  if (!success) throw new Error(`deno ${command} failed: ${new TextDecoder().decode(stderr)}`);
  return new TextDecoder().decode(stdout);
}

async function runModule(session, block, blocks) {
  // A worker that the block leaves running would keep the process alive.
  const source = `${moduleOf(block, blocks)}\n${block.then ?? ""}\nDeno.exit();`;
  if (/:\/\/(?!localhost:8080|\/)/.test(source)) {
    throw new Error("It may call another host. List it as notRun");
  }
  using folder = createFolder({ "block.ts": await session.addressed(source) });
  const printed = await deno("run", "--allow-net", folder.path("block.ts"));
  expectOutput(printed, [block.prints ?? ""]);
}

async function follow(page) {
  const setup = SETUPS[page.path] ?? {};
  const blocks = blocksOf(page);
  const workflows = new Map();
  await using session = await openSession(setup);

  async function tryBlock(block) {
    if (block.notRun) return block.language === "ts" || parseRayCommands(block.text);
    if (block.check) return await block.check(block.text, session);
    if (/^(sh|console)$/.test(block.language)) return await session.run(block);
    if (block.language === "ts") return await runModule(session, block, blocks);
    if (!/^(yaml|markdown|toml|diff)$/.test(block.language)) {
      throw new Error("Give this block a check in tests/docs/setups.ts, or list it as notRun");
    }
    const workflow = await saveFile(session, block);
    if (workflow) workflows.set(workflow, block);
  }

  for (const block of blocks) {
    await blaming(block, async () => {
      if (block.stopsDaemon) await session.stopDaemon();
      await session.run({ language: "console", text: block.before ?? "" });
      await tryBlock(block);
      await session.run({ language: "console", text: block.after ?? "" });
    });
  }
  for (const [path, block] of workflows) {
    const file = path.endsWith(".yaml")
      ? path.replace(/yaml$/, "test.yaml")
      : `${path}/tests/a.yaml`;
    const test = setup.tests?.[path];
    if (test) session.write(file, JSON.stringify(test));
    await blaming(block, () => tryWorkflow(session.project(), path));
  }
}

async function blaming({ location }, action) {
  await action().catch((error) => {
    throw new Error(`The block at ${location}: ${error.message}`, { cause: error });
  });
}

for (const page of PAGES.filter(({ blocks }) => blocks.length > 0)) {
  const ignore = Boolean(SETUPS[page.path]?.needsSandbox) && !canConfine;
  Deno.test(`the blocks of ${page.path} do what it says`, { ignore }, () => follow(page));
}

Deno.test("every block of TypeScript has the right types for the built SDK", async () => {
  const modules = PAGES.map(blocksOf).flatMap((blocks) =>
    blocks.filter(({ language }) => language === "ts")
      .map((block) => [`${block.location.replace(/\W/g, "_")}.ts`, moduleOf(block, blocks)])
  );
  using folder = createFolder(Object.fromEntries(modules));
  await deno("check", ...modules.map(([name]) => folder.path(name)));
});

Deno.test("a block that is wrong fails its page, and a setup names no page that is gone", async () => {
  const failureOf = (language, text, more) =>
    follow({ path: "new.md", blocks: [{ language, text, location: "new.md:1", ...more }] })
      .then(() => "passed", (error) => error.message);
  const file = "workflows/new.yaml";
  expect(await failureOf("sh", "true\nfalse | cat\n")).toContain("exited with 1");
  expect(await failureOf("console", "$ echo one\n…\ntwo\n")).toContain("two");
  expect(await failureOf("sh", "ray runs lst\n", { notRun: "Why" })).toContain("unknown command");
  expect(await failureOf("python", "print(1)\n")).toContain("Give this block a check");
  expect(await failureOf("yaml", "stats: {}\n", { file })).toContain("ray schema workflow");
  expect(await failureOf("yaml", "states: { START: { sh: exit } }\n", { file }))
    .toContain("There are no tests");
  expect(PAGES.map(({ path }) => path)).toEqual(expect.arrayContaining(Object.keys(SETUPS)));
});
