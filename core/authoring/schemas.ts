// What a workflow's files may hold, described for editors and assistants.
//
// The readers check a file one key at a time, to name the line of each mistake. These schemas are
// put together from the readers' own lists of keys, and from the zod schemas that check the values.

import * as z from "zod";
import { Predicate } from "../base/expressions/predicate.ts";
import { LimitName } from "../base/shared_limits.ts";
import { TAG_CONTENT } from "../base/tags/tags.ts";
import { Effect, RetryPolicy } from "../engine/retry.ts";
import { HumanInput, InputMode, MANIFEST_KEYS } from "../forms/state/scopes/manifest.ts";
import { OPTION_KEYS, Seconds } from "../forms/state/scopes/state_options.ts";
import { STATE_KEYS } from "../forms/state/scopes/yaml_scope.ts";
import { BACKEND_NAMES, BACKENDS, EFFORTS } from "../worker/agents/registry.ts";
import { ExitCode, TEST_KEYS } from "./test/test_file.ts";

/** A key that a reader knows and `shape` lacks takes any value. */
function mapping(keys: readonly string[], shape: Record<string, z.ZodType>): z.ZodObject {
  return z.strictObject(Object.fromEntries(keys.map((key) => [key, shape[key] ?? z.unknown()])))
    .partial();
}

/** The readers take any scalar as text, so that `8080` needs no quotes. */
const Text = z.unknown().meta({ type: ["string", "number", "boolean"] });
const text = (description: string) => Text.describe(description);
const Variables = z.record(z.string(), Text.nullable());

const Backend = z.union([
  z.enum(BACKEND_NAMES),
  ...BACKEND_NAMES.map((name) => {
    const options: Record<string, z.ZodType> = BACKENDS[name].options;
    return z.strictObject({
      name: z.literal(name),
      ...options.command && { command: options.command.optional() },
      options: z.strictObject(options).partial().optional(),
    });
  }),
]).describe("The agent that runs prompts. By default claude");

const OPTIONS = {
  timeout: Seconds.describe("Seconds that the state may stay silent; 0 is no limit"),
  retry: RetryPolicy.describe("How often a failed state is tried, and how long it waits between"),
  effect: Effect.describe("at_most_once: never repeat it once it has started, as for a payment"),
  limit: LimitName.describe("The [limit.NAME] of the config that this state counts against"),
  queue: text("The queue of the remote workers that run it"),
};

const Transition = z.looseObject({
  tag: z.enum(Object.keys(TAG_CONTENT)),
  target: text("The state, or the workflow, that the tag names").optional(),
  next: text("For ask and fork: the state that comes next").optional(),
  return: text("For call and function: the state that gets the result").optional(),
  choices: text('For ask: "label:STATE,label:STATE"').optional(),
  when: z.union([Predicate, Text]).optional()
    .describe("With output: a condition such as { path: output.verdict, op: eq, value: ok }"),
});

const State = mapping(STATE_KEYS, {
  ...OPTIONS,
  prompt: text("One turn of an agent. Say which tag to answer with. {{input}} is its input"),
  sh: text("A bash script that prints one tag, such as <goto>NEXT</goto> or <result>ok</result>"),
  ps1: text("The script for PowerShell"),
  bat: text("The script for cmd.exe"),
  allowed_transitions: z.array(Transition)
    .describe("The tags that the model may answer with. A bad answer then gets a reminder"),
  model: text("The model, in place of the run's"),
  effort: text(`How hard the model thinks: ${EFFORTS.join(", ")}`),
  permissions: z.literal("ask").describe("Has the agent ask a person before a risky call"),
  force_implicit: z.boolean().describe("Take the one allowed transition, whatever the answer says"),
  backend: Backend,
  tools: z.union([z.array(z.string()), z.string()])
    .describe("All that the agent may use, such as [Read, Grep], or [] for none"),
  output: z.unknown().describe("A JSON Schema. The model answers with JSON that fits, and no tag"),
});

const MANIFEST = {
  name: text("Shown in the API and the web UI. The id is the name of the folder or file"),
  description: text("What the workflow does, for people and assistants"),
  title: text('Names each run from its input: "#${input.number} ${input.title}"'),
  input: z.strictObject({
    mode: InputMode.describe("Whether a run needs an input. By default optional"),
    label: text("What the web UI calls the input"),
    description: text("What to give as the input"),
  }).partial().describe("What a run takes as its input"),
  default_budget: z.number().describe("US dollars that a run may spend, unless its start says"),
  working_directory: text("Where the daemon's runs work, unless a start says"),
  workspace: z.union([
    z.literal("worktree"),
    z.strictObject({
      kind: z.literal("worktree"),
      base: text("The branch, tag or commit to start from. A remote's branch is fetched first")
        .optional(),
      setup: text("Bash that prepares a new worktree, such as npm ci").optional(),
    }),
  ]).describe("Gives each run a git worktree and a branch of its own"),
  queue: OPTIONS.queue,
  environment: Variables.describe("Variables for every step. ${NAME} reads the daemon's"),
  requires_human_input: HumanInput.describe("Whether --on-ask=reject refuses to launch it"),
  backend: Backend,
  finally: text("A state that runs at every ending, to clean up"),
  state_options: z.record(z.string(), mapping(OPTION_KEYS, OPTIONS))
    .describe("Timeouts, retries and effects, by state"),
};

export const Manifest = mapping(MANIFEST_KEYS.filter((key) => key !== "states"), MANIFEST)
  .describe("The workflow.yaml beside a Rayline workflow's states. See: ray help state-workflows");

export const YamlScope = mapping(MANIFEST_KEYS, MANIFEST).extend({
  states: z.record(z.string(), State)
    .describe("Each state has a prompt or an sh script. A run begins at START"),
}).describe("A whole Rayline workflow in one YAML file. See: ray help state-workflows");

/** By state: one turn that serves every visit, or a list that is used in order. */
function turns(keys: readonly string[], shape: Record<string, z.ZodType>): z.ZodType {
  const Turn = z.union([Text, mapping(keys, shape)]);
  return z.record(z.string(), z.union([Turn, z.array(Turn)]).nullable());
}

const Texts = z.array(Text);

export const Test = mapping(TEST_KEYS.test, {
  name: text("Shown in place of the file's name"),
  input: z.unknown().describe("The run's input. A mapping or a list is passed as JSON"),
  start: text("The state to begin at"),
  cancel_at: text("The run is cancelled as it first comes to this state"),
  environment: Variables.describe("Variables for every step, over the manifest's"),
  working_directory: text("An existing folder to run in, in place of an empty one"),
  worktree: z.boolean().describe("Whether the run has a workspace, whatever the manifest says"),
  setup: text("Bash that runs first, in the working folder"),
  time_limit: z.string().describe("The real time that the test may take, such as 5m"),
  replies: turns(TEST_KEYS.reply, {
    text: text("The model's answer, with its tag"),
    output: z.unknown().describe("A typed answer, written as YAML"),
    error: text("The turn fails with this message"),
    run: text("Bash that stands in for the agent's work with its tools"),
    prompt_contains: text("Text that the rendered prompt must hold"),
    permission: text("A command that the agent asks to run"),
    if_denied: text("The model's answer if that is denied"),
    told: text("A person's message to the agent"),
  }).describe("What the model does at each prompt, by state"),
  scripts: turns(TEST_KEYS.stub, {
    stdout: text("What the stand-in prints, with its tag"),
    stderr: text("What it prints on stderr"),
    exit: ExitCode.describe("Its exit status. By default 0"),
    output: text("What it writes to RAY_OUTPUT"),
  }).describe("Stand-ins for scripts, by state. A script with none really runs"),
  asks: turns(TEST_KEYS.ask, {
    answer: text("The person's answer"),
    by: text("Who answers"),
    timeout: z.literal(true).describe("Nobody answers"),
    files: z.union([Text, Texts, z.record(z.string(), Text)])
      .describe("Uploads: paths, or paths by slot name"),
    question_contains: text("Text that the question must hold"),
    diff_contains: text("Text that the ask's diff must hold"),
  }).describe("People's answers, by the state that asks"),
  waits: turns(TEST_KEYS.wait, {
    payload: z.unknown().describe("The event's payload"),
    timeout: z.literal(true).describe("No event comes"),
    key: text("The key that the wait must have"),
  }).describe("Events, by the state that waits"),
}).extend({
  expect: mapping(TEST_KEYS.expect, {
    states: z.union([Texts, z.record(z.string(), Texts)])
      .describe("All the states of the main agent, in order; or such lists by agent id"),
    result: text("The whole result"),
    result_contains: text("A part of the result"),
    failure: text("A part of the error with which the run fails or is paused"),
    cleanup_failure: text("A part of the error with which its clean-up fails"),
    diff_contains: text("A part of the run's patch"),
    check: text("Bash that runs last, and must exit 0"),
  }).describe("What must come of the run. It must complete, unless failure is given"),
}).describe("A test of a Rayline workflow. See: ray help testing-workflows");
