// A test, read and checked against its workflow. Whatever can turn out wrong keeps its position.

import type { Json } from "../../base/json.ts";
import type { Position } from "../../forms/state/scopes/problems.ts";
import type { Scope } from "../../forms/state/scopes/scope.ts";

export interface TestCase {
  file: string;
  name?: string;
  scope: Scope;
  start: string;
  input?: string;
  environment: Record<string, string>;
  /** Unset is a fresh folder. */
  workingDirectory?: string;
  setup?: Written;
  timeLimitMs: number;
  replies: Cue<Reply>[];
  scripts: Cue<StandIn>[];
  asks: Cue<Answer>[];
  waits: Cue<Delivery>[];
  expect: Expectation;
}

export interface Written {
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
export interface Cue<Entry> extends StateRef {
  /** Unset serves every agent that has no cue of its own. */
  agentId?: string;
  entries: (Entry & { at: Position })[];
  /** A lone entry serves every turn. A list is used in order, and must be used up. */
  repeats: boolean;
}

export interface Reply {
  text: string;
  /** The turn fails with this instead. */
  error?: string;
  /** Bash that stands in for what the agent does with its tools. */
  run?: Written;
  promptContains?: Written;
}

export interface StandIn {
  stdout: string;
  stderr: string;
  exitCode: number;
  /** What it writes to RAY_OUTPUT. */
  output?: string;
}

export interface Answer {
  timesOut: boolean;
  text: string;
  /** Each upload's path, by the name that it gets. */
  files: Map<string, string>;
  questionContains?: Written;
}

export interface Delivery {
  timesOut: boolean;
  payload?: Json;
  key?: Written;
}

export interface Expectation {
  at: Position;
  /** By agent id. */
  states: Map<string, { at: Position; states: StateRef[] }>;
  result?: Written;
  resultContains?: Written;
  failure?: Written;
  check?: Written;
}
