// What the docs name exists, and what exists is named in the docs.

import { existsSync, globSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "expect";
import { allFlags, nameOf } from "../../cli/command.ts";
import { schemaOf } from "../../cli/commands/schema.ts";
import { RAY } from "../../cli/main.ts";
import { inRepository } from "../support/ray.ts";
import { PAGES, readPage } from "./pages.ts";

const pageAt = (path) => PAGES.find((page) => page.path === path);
const filesIn = (pattern) =>
  globSync(pattern, { cwd: inRepository(""), exclude: ["**/.raymond", "**/node_modules"] });

Deno.test("every link leads to a file, and to a heading in it", () => {
  const others = ["CHANGELOG.md", ...filesIn("{examples,tests}/**/README.md")].map(readPage);
  const broken = [...PAGES, ...others].flatMap((page) =>
    page.links.filter((link) => {
      if (/^[a-z]+:/.test(link)) return false;
      const [file, anchor] = link.split("#");
      const target = file ? join(dirname(page.path), file) : page.path;
      if (!existsSync(inRepository(target))) return true;
      return anchor && !(pageAt(target) ?? readPage(target)).anchors.includes(anchor);
    }).map((link) => `${page.path}: ${link}`)
  );
  expect(broken).toEqual([]);
});

Deno.test("the README lists every page", () => {
  const [readme, ...pages] = PAGES;
  const listed = readme.text.slice(readme.text.indexOf("## Docs"));
  expect(pages.map(({ path }) => path).filter((path) => !listed.includes(`(${path})`))).toEqual([]);
});

Deno.test("every page that the program or an example names exists", () => {
  const files = filesIn("{cli,core,server,sdk,ui,examples}/**/*.{ts,tsx,md,toml,yaml,sh}");
  const topics = files.flatMap((file) =>
    [
      ...Deno.readTextFileSync(inRepository(file)).matchAll(
        /ray help ([a-z-]+)|docs\/([\w-]+)\.md/g,
      ),
    ]
      .map(([, topic, page]) => topic ?? page)
  );
  expect(topics).toContain("state-workflows");
  // One hint says "ray help lists them".
  expect(topics.filter((topic) => topic !== "lists" && !pageAt(`docs/${topic}.md`))).toEqual([]);
});

Deno.test("every flag that the text gives to a ray command is one of that command's", () => {
  const unknown = PAGES.flatMap(({ path, spans }) =>
    spans.filter((span) => span.startsWith("ray ")).flatMap((span) => {
      const words = span.split(" ").slice(1);
      const command = words.reduce(
        (parent, word) => parent.subcommands?.find((sub) => nameOf(sub) === word) ?? parent,
        RAY,
      );
      const known = [...Object.keys(command.flags), "help", "version"];
      return words.flatMap((word) => /^--([\w-]+)/.exec(word)?.[1] ?? [])
        .filter((flag) => !known.includes(flag)).map((flag) => `${path}: --${flag} in ${span}`);
    })
  );
  expect(unknown).toEqual([]);
});

Deno.test("a flag that the text names alone is a flag of some command", () => {
  const known = [...Object.keys(allFlags(RAY)), "help", "version"];
  // These two also give the flags of the project's own tasks.
  const forUsers = PAGES.filter(({ path }) => !/architecture|figures/.test(path));
  const unknown = forUsers.flatMap(({ path, spans }) =>
    spans.flatMap((span) => /^--([\w-]+)/.exec(span)?.[1] ?? [])
      // The page on traces has this one as an example of a secret in some other command.
      .filter((flag) => !known.includes(flag) && flag !== "password")
      .map((flag) => `${path}: --${flag}`)
  );
  expect(unknown).toEqual([]);
});

Deno.test("the reference has every command and every setting", async () => {
  const runs = RAY.subcommands.find((command) => nameOf(command) === "runs");
  const commands = [
    ...RAY.subcommands.map((command) => `\`ray ${nameOf(command)}`),
    ...runs.subcommands.map((command) => `\`ray runs ${nameOf(command)}`),
  ];
  expect(commands.filter((name) => !pageAt("docs/command-line.md").text.includes(name)))
    .toEqual([]);

  const { serve, ...settings } = (await schemaOf("config")).properties.raymond.properties;
  const keys = [...Object.keys(settings), ...Object.keys(serve.properties)];
  expect(keys.filter((key) => !pageAt("docs/configuration.md").spans.includes(key))).toEqual([]);
});

Deno.test("every example has tests for ray test, or is run by a test of ours", () => {
  const ours = filesIn("tests/**/*_test.ts").map((file) =>
    Deno.readTextFileSync(inRepository(file))
  )
    .join("\n");
  const examples = filesIn("examples/*").filter((path) => !path.endsWith(".md"));
  expect(examples).toContain("examples/release-check");
  const untested = examples.filter((path) =>
    filesIn(`${path}/tests/*.yaml`).length === 0 && !ours.includes(`../../${path}/`)
  );
  expect(untested).toEqual([]);
});
