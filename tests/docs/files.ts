// Blocks that are files: workflows, their tests, the config and the keys.

import { dirname, join } from "node:path";
import { Ajv } from "ajv";
import { expect } from "expect";
import { parse as parseToml } from "smol-toml";
import { parse as parseYaml } from "yaml";
import { schemaOf } from "../../cli/commands/schema.ts";
import { loadConfig } from "../../cli/project/config.ts";
import { loadSecrets } from "../../cli/project/keys_file.ts";
import { runDefaults } from "../../cli/project/run_defaults.ts";
import { lint } from "../../core/authoring/lint/lint.ts";
import { findSuites } from "../../core/authoring/test/discovery.ts";
import { runSuite } from "../../core/authoring/test/suite.ts";
import { loadWholeScope } from "../../core/forms/state/analysis/whole_scope.ts";

const ajv = new Ajv({ allErrors: true, allowUnionTypes: true, strictTypes: false });

async function expectToFit(name, value) {
  if (!ajv.getSchema(name)) ajv.addSchema(await schemaOf(name), name);
  if (!ajv.validate(name, value)) throw new Error(`ray schema ${name}: ${ajv.errorsText()}`);
}

function fail(message) {
  throw new Error(message);
}

/** Saves and checks the block. If it is part of a workflow, gives that workflow's path. */
export async function saveFile(session, { language, file, text }) {
  if (!file) fail("Begin the block with a comment that gives its path");
  if (language === "toml") {
    session.write(file, `${session.read(file)}\n${text}`);
    if (file.endsWith("config.toml")) await expectToFit("config", parseToml(text));
    loadConfig(session.project(), fail);
    loadSecrets(session.project());
    return;
  }
  const content = language === "diff" ? patched(session.read(file), text) : text;
  session.write(file, content);
  if (file.endsWith(".md")) {
    const [, frontmatter, prompt] = content.split(/^---$/m);
    await expectToFit("workflow", { states: { START: { ...parseYaml(frontmatter), prompt } } });
    return dirname(file);
  }
  if (/\.test\.yaml$|\/tests\//.test(file)) return await expectToFit("test", parseYaml(content));
  const isManifest = file.endsWith("/workflow.yaml");
  await expectToFit(isManifest ? "manifest" : "workflow", parseYaml(content));
  return isManifest ? dirname(file) : file;
}

function patched(text, diff) {
  const side = (sign) =>
    diff.split("\n").filter((line) => line.startsWith(sign)).map((line) => line.slice(1))
      .join("\n");
  expect(text).toContain(side("-"));
  return text.replace(side("-"), () => side("+"));
}

/** Lints the workflow, and runs its tests as `ray test` does. It must have one. */
export async function tryWorkflow(project, path) {
  const location = join(project.rootDir, path);
  const { limit: limits = [] } = loadConfig(project, fail);
  const scope = await loadWholeScope(location, { registryDir: project.homeDir, limits });
  const findings = lint(scope, "unix", limits).filter(({ severity }) => severity !== "info");
  expect([...scope.warnings, ...findings]).toEqual([]);

  const [suite] = await findSuites([location]);
  const { tests } = await runSuite(suite, {
    limits,
    scratchDir: join(project.homeDir, "testing"),
    settingsFor: (pool, runId) => runDefaults({}, pool, runId),
    keepsFailed: false,
    signal: new AbortController().signal,
    onTest() {},
    warn: fail,
  });
  expect(tests.flatMap(({ failure }) => failure ?? [])).toEqual([]);
}
