import { dirname, resolve } from "node:path";
import * as z from "zod";
import { parseDuration } from "../../base/duration.ts";
import { RaylineError } from "../../base/errors.ts";
import { MiB } from "../../base/limits.ts";
import { MAIN_AGENT } from "../../forms/state/agent.ts";
import { loadWholeScope } from "../analysis/whole_scope.ts";
import type { ScopeSource } from "../../forms/state/scopes/load.ts";
import { openLocator } from "../../forms/state/scopes/locator.ts";
import { readEnvironment } from "../../forms/state/scopes/manifest.ts";
import { problemAt, quote } from "../../forms/state/scopes/problems.ts";
import { entryState, resolveState, type Scope, stateOf } from "../../forms/state/scopes/scope.ts";
import { documentText, inspect, readBytes } from "../../forms/state/scopes/scope_file.ts";
import { Fields } from "../../forms/state/scopes/yaml_fields.ts";
import { parseYaml, type YamlValue } from "../../forms/state/scopes/yaml_tree.ts";
import { readAnswer, readDelivery, readReply, readStandIn } from "./entries.ts";
import { StrictFields } from "./strict_fields.ts";
import type { Cue, Expectation, StateRef, TestCase } from "./test_case.ts";

const MAX_TEST_BYTES = MiB;
const DEFAULT_TIME_LIMIT_MS = 60_000;

const TEST_KEYS = [
  ...["name", "input", "start", "environment", "working_directory", "setup", "time_limit"],
  ...["replies", "scripts", "asks", "waits", "expect"],
];
const EXPECT_KEYS = ["states", "result", "result_contains", "failure", "check"];

const Duration = z.string().transform(parseDuration).pipe(z.number());

type FindState = (name: string, at: YamlValue) => Promise<StateRef>;

export async function readTest(file: string, scope: Scope, source: ScopeSource): Promise<TestCase> {
  const text = documentText(readBytes(file, MAX_TEST_BYTES), file);
  const test = new StrictFields(parseYaml(text, { file, line: 1 }), "the test", TEST_KEYS);
  const find = stateFinder(scope, source);
  const start = test.get("start");
  return {
    file,
    name: test.text("name"),
    scope,
    start: start ? await readStart(scope, start, find) : entryState(scope),
    input: test.text("input") || undefined,
    environment: readEnvironment(test.get("environment")),
    workingDirectory: readWorkingDirectory(test, file),
    setup: test.written("setup"),
    timeLimitMs: test.parsed("time_limit", Duration, "a duration such as 90s or 5m") ??
      DEFAULT_TIME_LIMIT_MS,
    replies: allOfType("prompt", await readCues(test, "replies", readReply, find)),
    scripts: allOfType("script", await readCues(test, "scripts", readStandIn, find)),
    asks: await readCues(test, "asks", readAnswer, find),
    waits: await readCues(test, "waits", readDelivery, find),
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

async function readCues<Entry>(
  test: StrictFields,
  section: string,
  readEntry: (value: YamlValue) => Entry,
  find: FindState,
): Promise<Cue<Entry>[]> {
  const cues = new Map<string, Cue<Entry>>();
  for (const [key, value] of new Fields(test.get(section), section).members) {
    const [, name = key, agentId] = /^(.+)@(main(?:_.*)?)$/.exec(key) ?? [];
    const found = await find(name, value);
    const identity = JSON.stringify([found.scope.location, found.state, agentId]);
    if (cues.has(identity)) {
      throw problemAt(value, `${found.state} is given twice`, "List its turns under one name");
    }
    const entries = (value.items ?? [value]).map((item) => ({ ...readEntry(item), at: item }));
    cues.set(identity, { ...found, agentId, entries, repeats: !value.items });
  }
  return [...cues.values()];
}

function allOfType<Entry>(type: "prompt" | "script", cues: Cue<Entry>[]): Cue<Entry>[] {
  const [other, section] = type === "prompt" ? ["script", "scripts"] : ["prompt", "replies"];
  const stray = cues.find(({ scope, state }) => stateOf(scope, state)?.type === other);
  if (!stray) return cues;
  throw problemAt(stray.at, `${quote(stray.state)} is a ${other}`, `Move it under ${section}`);
}

async function readExpectation(
  value: YamlValue | undefined,
  file: string,
  find: FindState,
): Promise<Expectation> {
  const expect = new StrictFields(value, "expect", EXPECT_KEYS);
  if (!value || expect.members.size === 0) {
    const hint = `Add expect, with any of ${EXPECT_KEYS.join(", ")} under it`;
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
    check: expect.written("check"),
  };
}
