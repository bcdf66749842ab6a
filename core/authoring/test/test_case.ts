// A test, read and checked against its workflow. Values keep their position, for error messages.

import type { Json } from "../../base/json.ts";
import type { Position } from "../../forms/state/scopes/problems.ts";
import type { Scope } from "../../forms/state/scopes/scope.ts";

export interface TestCase {
  file: string;
  name?: string;
  scope: Scope;
  start: string;
  /** The run is cancelled as it first comes to this state. */
  cancelAt?: StateRef;
  input?: string;
  environment: Record<string, string>;
  /** Unset is a fresh folder. */
  workingDirectory?: string;
  /** Unset leaves it to the manifest. */
  worktree?: boolean;
  setup?: SourceText;
  timeLimitMs: number;
  replies: StateEntries<Reply>[];
  scripts: StateEntries<ScriptStub>[];
  asks: StateEntries<Answer>[];
  waits: StateEntries<Delivery>[];
  expect: Expectation;
}

export interface SourceText {
  at: Position;
  text: string;
}

export interface StateRef {
  at: Position;
  scope: Scope;
  /** Its file name. */
  state: string;
}

/** What the test supplies at one state. */
export interface StateEntries<Entry> extends StateRef {
  /** Unset applies to every agent that has no entries of its own. */
  agentId?: string;
  entries: (Entry & { at: Position })[];
  /** A single entry is used for every turn. A list is used in order, and must be used up. */
  repeats: boolean;
}

export interface Reply {
  text: string;
  /** The turn fails with this instead. */
  error?: string;
  /** Bash that stands in for what the agent does with its tools. */
  run?: SourceText;
  promptContains?: SourceText;
  /** A shell command that the agent asks to run, before it does anything else. */
  permission?: SourceText;
  /** The text instead, if that is denied. */
  ifDenied?: string;
  /** What a person tells the agent during the turn. */
  told?: string;
}

export interface ScriptStub {
  stdout: string;
  stderr: string;
  exitCode: number;
  /** What it writes to RAY_OUTPUT. */
  output?: string;
}

export interface Answer {
  timesOut: boolean;
  text: string;
  /** Who answers. */
  by?: SourceText;
  /** Each upload's path, by the name that it gets. */
  files: Map<string, string>;
  questionContains?: SourceText;
  diffContains?: SourceText;
}

export interface Delivery {
  timesOut: boolean;
  payload?: Json;
  key?: SourceText;
}

export interface Expectation {
  at: Position;
  /** By agent id. */
  states: Map<string, { at: Position; states: StateRef[] }>;
  result?: SourceText;
  resultContains?: SourceText;
  failure?: SourceText;
  cleanupFailure?: SourceText;
  diffContains?: SourceText;
  check?: SourceText;
}
