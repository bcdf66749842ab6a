// Reads a test's YAML file, and checks it against its workflow.

import { basename, dirname, resolve } from "node:path";
import * as z from "zod";
import { parseDuration } from "../../base/duration.ts";
import { RaylineError } from "../../base/errors.ts";
import { type Json, textOf } from "../../base/json.ts";
import { MiB } from "../../base/limits.ts";
import { didYouMean } from "../../base/text.ts";
import { MAIN_AGENT } from "../../forms/state/agent.ts";
import { loadWholeScope } from "../../forms/state/analysis/whole_scope.ts";
import type { ScopeSource } from "../../forms/state/scopes/load.ts";
import { openLocator } from "../../forms/state/scopes/locator.ts";
import { readEnvironment } from "../../forms/state/scopes/manifest.ts";
import { problemAt, quote } from "../../forms/state/scopes/problems.ts";
import { entryState, resolveState, type Scope, stateOf } from "../../forms/state/scopes/scope.ts";
import { documentText, inspect, readBytes } from "../../forms/state/scopes/scope_file.ts";
import { Fields, parseYaml, toJson, type YamlValue } from "../../forms/state/scopes/yaml.ts";
import type {
  Answer,
  Delivery,
  Expectation,
  Reply,
  ScriptStub,
  SourceText,
  StateEntries,
  StateRef,
  TestCase,
} from "./test_case.ts";

const MAX_TEST_BYTES = MiB;
const DEFAULT_TIME_LIMIT_MS = 60_000;

/** The keys of a test, and of each of its parts. */
export const TEST_KEYS = {
  test: [
    ...["name", "input", "start", "environment", "working_directory", "setup", "time_limit"],
    ...["cancel_at", "worktree", "replies", "scripts", "asks", "waits", "expect"],
  ],
  expect: [
    "states",
    "result",
    "result_contains",
    "failure",
    "cleanup_failure",
    "diff_contains",
    "check",
  ],
  reply: ["text", "output", "error", "run", "prompt_contains", "permission", "if_denied", "told"],
  stub: ["stdout", "stderr", "exit", "output"],
  ask: ["answer", "by", "timeout", "files", "question_contains", "diff_contains"],
  wait: ["payload", "timeout", "key"],
} as const;

export const ExitCode = z.int().min(0).max(255);

const Duration = z.string().transform(parseDuration).pipe(z.number());

type FindState = (name: string, at: YamlValue) => Promise<StateRef>;

export async function readTest(file: string, scope: Scope, source: ScopeSource): Promise<TestCase> {
  const text = documentText(readBytes(file, MAX_TEST_BYTES), file);
  const test = new StrictFields(parseYaml(text, { file, line: 1 }), "the test", TEST_KEYS.test);
  const find = stateFinder(scope, source);
  const [start, cancelAt] = [test.get("start"), test.get("cancel_at")];
  return {
    file,
    name: test.text("name"),
    scope,
    start: start ? await readStart(scope, start, find) : entryState(scope),
    cancelAt: cancelAt && await find(cancelAt.text, cancelAt),
    input: textOf(readData(test, "input")) || undefined,
    environment: readEnvironment(test.get("environment")),
    workingDirectory: readWorkingDirectory(test, file),
    worktree: test.parsed("worktree", z.boolean(), "true or false"),
    setup: test.written("setup"),
    timeLimitMs: test.parsed("time_limit", Duration, "a duration such as 90s or 5m") ??
      DEFAULT_TIME_LIMIT_MS,
    replies: allOfType("prompt", await readSection(test, "replies", readReply, find)),
    scripts: allOfType("script", await readSection(test, "scripts", readStub, find)),
    asks: await readSection(test, "asks", readAnswer, find),
    waits: await readSection(test, "waits", readDelivery, find),
    expect: await readExpectation(test.get("expect"), file, find),
  };
}

/** A name is a state of the workflow, or a locator as in a tag: `../other/START`. */
function stateFinder(scope: Scope, source: ScopeSource): FindState {
  const scopes = new Map([[scope.location, scope]]);
  async function open(location: string): Promise<Scope> {
    if (!scopes.has(location)) scopes.set(location, await loadWholeScope(location, source));
    return scopes.get(location)!;
  }
  return async (name, at) => {
    try {
      if (!name.includes("/")) return { at, scope, state: resolveState(scope, name) };
      return { at, ...await openLocator(name, { scope }, open, source) };
    } catch (error) {
      if (!(error instanceof RaylineError)) throw error;
      throw problemAt(at, error.message, error.hint ?? "Correct the name");
    }
  };
}

async function readStart(scope: Scope, value: YamlValue, find: FindState): Promise<string> {
  const start = await find(value.text, value);
  if (start.scope.location === scope.location) return start.state;
  throw problemAt(value, "start names another workflow", "Name a state of this one");
}

function readWorkingDirectory(test: StrictFields, file: string): string | undefined {
  const written = test.text("working_directory");
  if (written === undefined) return undefined;
  const path = resolve(dirname(file), written);
  if (inspect(path)?.isDirectory) return path;
  throw test.invalid("working_directory", "a folder that exists, starting from this test's");
}

async function readSection<Entry>(
  test: StrictFields,
  section: string,
  readEntry: (value: YamlValue) => Entry,
  find: FindState,
): Promise<StateEntries<Entry>[]> {
  const byState = new Map<string, StateEntries<Entry>>();
  for (const [key, value] of new Fields(test.get(section), section).members) {
    const [, name = key, agentId] = /^(.+)@((?:main|finally)(?:_.*)?)$/.exec(key) ?? [];
    const found = await find(name, value);
    const identity = JSON.stringify([found.scope.location, found.state, agentId]);
    if (byState.has(identity)) {
      throw problemAt(value, `${found.state} is given twice`, "List its turns under one name");
    }
    const entries = (value.items ?? [value]).map((item) => ({ ...readEntry(item), at: item }));
    byState.set(identity, { ...found, agentId, entries, repeats: !value.items });
  }
  return [...byState.values()];
}

function allOfType<Entry>(
  type: "prompt" | "script",
  byState: StateEntries<Entry>[],
): StateEntries<Entry>[] {
  const [other, section] = type === "prompt" ? ["script", "scripts"] : ["prompt", "replies"];
  const stray = byState.find(({ scope, state }) => stateOf(scope, state)?.type === other);
  if (!stray) return byState;
  throw problemAt(stray.at, `${quote(stray.state)} is a ${other}`, `Move it under ${section}`);
}

async function readExpectation(
  value: YamlValue | undefined,
  file: string,
  find: FindState,
): Promise<Expectation> {
  const expect = new StrictFields(value, "expect", TEST_KEYS.expect);
  if (!value || expect.members.size === 0) {
    const hint = `Add expect, with any of ${TEST_KEYS.expect.join(", ")} under it`;
    throw problemAt(value ?? { file, line: 1 }, "the test expects nothing", hint);
  }
  expect.excludes("failure", "result", "result_contains");
  const written = expect.get("states");
  const states: Expectation["states"] = new Map();
  for (const [agentId, at] of written ? written.members ?? [[MAIN_AGENT, written] as const] : []) {
    if (!at.items) throw problemAt(at, "the states are not a list", "Write them as [START, NEXT]");
    const found: StateRef[] = [];
    for (const item of at.items) found.push(await find(item.text, item));
    states.set(agentId, { at, states: found });
  }
  return {
    at: value,
    states,
    result: expect.written("result"),
    resultContains: expect.written("result_contains"),
    failure: expect.written("failure"),
    cleanupFailure: expect.written("cleanup_failure"),
    diffContains: expect.written("diff_contains"),
    check: expect.written("check"),
  };
}

// What a test gives at one turn: a reply, a script stub, an answer or an event. Each is a mapping,
// or just its main text.

function readReply(value: YamlValue): Reply {
  const fields = fieldsOf(value, "a reply", TEST_KEYS.reply);
  fields.excludes("error", "text", "output");
  fields.excludes("output", "text");
  const output = fields.get("output");
  if (fields.get("if_denied") && !fields.get("permission")) {
    throw problemAt(value, "if_denied has no request to deny", "Add permission, or remove it");
  }
  return {
    text: output ? JSON.stringify(toJson(output)) : fields.text("text") ?? "",
    error: fields.text("error"),
    run: fields.written("run"),
    promptContains: fields.written("prompt_contains"),
    permission: fields.written("permission"),
    ifDenied: fields.text("if_denied"),
    told: fields.text("told"),
  };
}

function readStub(value: YamlValue): ScriptStub {
  const fields = fieldsOf(value, "a stand-in", TEST_KEYS.stub);
  return {
    stdout: fields.text("stdout") ?? "",
    stderr: fields.text("stderr") ?? "",
    exitCode: fields.parsed("exit", ExitCode, "a whole number from 0 to 255") ?? 0,
    output: fields.text("output"),
  };
}

function readAnswer(value: YamlValue): Answer {
  const fields = fieldsOf(value, "an ask", TEST_KEYS.ask);
  fields.excludes("timeout", "answer", "by", "files");
  return {
    timesOut: timesOut(fields),
    text: fields.text("answer") ?? "",
    by: fields.written("by"),
    files: readUploads(fields.get("files")),
    questionContains: fields.written("question_contains"),
    diffContains: fields.written("diff_contains"),
  };
}

function readDelivery(value: YamlValue): Delivery {
  const fields = fieldsOf(value, "a wait", TEST_KEYS.wait);
  fields.excludes("timeout", "payload");
  return {
    timesOut: timesOut(fields),
    payload: readData(fields, "payload"),
    key: fields.written("key"),
  };
}

/** A mapping or a list is JSON. A lone value reaches the state as it was written: 007, not 7. */
function readData(fields: Fields, key: string): Json | undefined {
  const value = fields.get(key);
  return value && (value.scalar === undefined ? toJson(value) : value.text);
}

/** A lone text is the value of the first key. */
function fieldsOf(
  value: YamlValue,
  owner: string,
  keys: readonly [string, ...string[]],
): StrictFields {
  const members = value.scalar === undefined ? value.members : new Map([[keys[0], value]]);
  return new StrictFields({ ...value, members }, owner, keys);
}

function timesOut(fields: StrictFields): boolean {
  return fields.parsed("timeout", z.literal(true), "true, or leave it out") ?? false;
}

/** A path, a list of paths, or paths by slot name. */
function readUploads(files: YamlValue | undefined): Map<string, string> {
  const named = files?.members ??
    (files ? files.items ?? [files] : []).map((item) => [basename(item.text), item] as const);
  const uploads = new Map<string, string>();
  for (const [name, value] of named) {
    if (uploads.has(name)) {
      throw problemAt(value, `two uploads are named ${quote(name)}`, "Give files as NAME: PATH");
    }
    const path = resolve(dirname(value.file), value.text);
    if (!inspect(path)?.isFile) {
      throw problemAt(value, `there is no file ${quote(path)}`, "Give its path from this test");
    }
    uploads.set(name, path);
  }
  return uploads;
}

/** Refuses a key that is unknown or has no value: ignoring one would let a test check nothing. */
class StrictFields extends Fields {
  constructor(mapping: YamlValue | undefined, owner: string, known: readonly string[]) {
    super(mapping, owner);
    for (const [key, value] of this.members) {
      if (!known.includes(key)) {
        const hint = didYouMean(key, known) ?? `The keys here are ${known.join(", ")}`;
        throw problemAt(value, `unknown key ${quote(key)} in ${owner}`, hint);
      }
      if (value.scalar === null) {
        const hint = 'Indent its value under it, write "" for an empty text, or remove it';
        throw problemAt(value, `${key} of ${owner} has no value`, hint);
      }
    }
  }

  written(key: string): SourceText | undefined {
    const text = this.text(key);
    return text === undefined ? undefined : { at: this.get(key)!, text };
  }

  /** Refuses `key` beside any of `others`. */
  excludes(key: string, ...others: string[]): void {
    const value = this.get(key);
    const other = others.find((name) => this.get(name));
    if (value && other) {
      throw problemAt(value, `${key} and ${other} cannot both be given`, "Keep one of them");
    }
  }
}
