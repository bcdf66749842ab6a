import { basename } from "node:path";
import { LOCAL_QUEUE } from "../../../protocol/requests/workers.ts";
import { limitProblem, type SharedLimit } from "../../base/shared_limits.ts";
import { didYouMean } from "../../base/text.ts";
import { type Outline, outlineOf } from "../../forms/state/analysis/outline.ts";
import { implicitTag } from "../../forms/state/language/policy.ts";
import { noteAt, quote, readNote } from "../../forms/state/scopes/problems.ts";
import { FRONTMATTER_KEYS } from "../../forms/state/scopes/prompt.ts";
import {
  backendOf,
  type Platform,
  type PromptState,
  type Scope,
  type State,
  stemOf,
} from "../../forms/state/scopes/scope.ts";
import { STATE_KEYS } from "../../forms/state/scopes/yaml_scope.ts";
import { backendNamed } from "../../worker/agents/registry.ts";
import {
  CHECKS,
  type Finding,
  SEVERITIES,
  type StateFinding,
  type StateFindings,
} from "./finding.ts";
import { checkTypedPolicy } from "./output_checks.ts";
import { checkTransitions, pathChecker } from "./transition_checks.ts";
import { variableChecker } from "./variable_checks.ts";
import { checkWorkspaceTags } from "./workspace_checks.ts";

/** The checks that repeat what loading the scope warns of. */
const LOADER_CHECKS: readonly Finding["check"][] = ["unknown-field", "frontmatter-parse-error"];

/** With no `limits`, the names of limits are not checked. */
export function lint(scope: Scope, platform: Platform, limits?: SharedLimit[]): Finding[] {
  const outline = outlineOf(scope, platform);
  const checkPaths = pathChecker(outline);
  const checkVariables = variableChecker(outline);
  const ofStates = outline.states.values().flatMap((outlined) =>
    [
      ...checkSettings(outlined.state, scope),
      ...checkLimit(outlined.state, limits),
      ...checkTransitions(outlined.transitions, outline),
      ...checkPaths(outlined),
      ...checkVariables(outlined),
      ...checkWorkspaceTags(outlined, scope),
      ...checkQueue(outlined.state, scope),
    ].map((found) => findingOf(found, outlined.state.name, scope))
  );
  const all = [...checkEntry(outline), ...ofStates];
  return [...new Map(all.map((finding) => [finding.message, finding])).values()].sort(inOrder);
}

/** What a run would warn of that no check covers, such as a stray key in the manifest. */
export function otherWarnings(scope: Scope, findings: Finding[]): string[] {
  const covered = findings.filter(({ check }) => LOADER_CHECKS.includes(check))
    .map(({ file, line }) =>
      scope.kind === "yaml"
        ? noteAt({ file: scope.location, line }, "")
        : noteAt({ file: `${scope.location}/${file}`, line }, "")
    );
  return scope.warnings.filter((warning) => !covered.some((start) => warning.startsWith(start)));
}

function checkEntry({ entries }: Outline): Finding[] {
  if (entries.length === 1) return [];
  const check = entries.length === 0 ? "no-entry-point" : "ambiguous-entry-point";
  const message = entries.length === 0
    ? "the workflow has no entry state. Add START or 1_START"
    : `the workflow has several entry states: ${entries.join(", ")}. Keep one`;
  return [{ severity: CHECKS[check], file: "", message, check, line: 0 }];
}

function findingOf({ check, line, text }: StateFinding, file: string, scope: Scope): Finding {
  const message = scope.kind === "yaml"
    ? noteAt({ file: basename(scope.location), line }, `${file}: ${text}`)
    : noteAt({ file, line }, text);
  return { severity: CHECKS[check], file, message, check, line };
}

function inOrder(a: Finding, b: Finding): number {
  const compare = (x: string, y: string): number => Number(x > y) - Number(x < y);
  return SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
    compare(a.file, b.file) || compare(a.check, b.check) || a.line - b.line;
}

// Checks of what a state is and how it is set up.

function* checkSettings(state: State, scope: Scope): StateFindings {
  yield* checkKeys(state, scope.kind === "yaml" ? STATE_KEYS : FRONTMATTER_KEYS);
  if (state.type === "broken") {
    const { line = state.line, text } = readNote(state.problem, `${scope.location}/${state.name}`);
    yield { check: "frontmatter-parse-error", line, text };
  } else if (state.type === "script") {
    const text = "a script is not run, so only the tags spelled out in it are checked";
    yield { check: "script-state-no-static-analysis", line: state.line, text };
  } else {
    yield* checkModelSettings(state, scope);
    if (state.output) return yield* checkTypedPolicy(state, state.output);
    yield* checkImplicit(state);
    yield* checkEntriesAreUsed(state);
  }
}

function* checkLimit(state: State, limits?: SharedLimit[]): StateFindings {
  const problem = limits && state.limit && limitProblem(limits, state.limit);
  if (!problem) return;
  const text = `${problem.cause}. ${problem.fix}`;
  yield { check: "unknown-limit", line: lineOf("limit", state), text };
}

function* checkQueue(state: State, { manifest }: Scope): StateFindings {
  const usual = manifest.queue ?? LOCAL_QUEUE;
  if ((state.queue ?? usual) === usual || manifest.workspace) return;
  const text =
    `it runs on the queue ${quote(state.queue!)}, so it shares only its task folder with ` +
    "the other states. For the working folder too, put workspace: worktree in the manifest";
  yield { check: "queue-without-workspace", line: lineOf("queue", state), text };
}

function* checkKeys({ keyLine = {} }: State, known: readonly string[]): StateFindings {
  for (const [key, line] of Object.entries(keyLine)) {
    if (known.includes(key)) continue;
    const text = `the key ${quote(key)} is ignored. ${didYouMean(key, known) ?? "Remove it"}`;
    yield { check: "unknown-field", line, text };
  }
}

function* checkModelSettings(state: PromptState, { manifest }: Scope): StateFindings {
  const { title, efforts, modelProblem, tools, neverAsks } = backendNamed(
    backendOf(manifest, state).name,
  );
  const { effort, model } = state;
  if (effort !== undefined && efforts && !efforts.includes(effort)) {
    const text = `effort cannot be ${quote(effort)}. Use one of ${efforts.join(", ")}`;
    yield { check: "invalid-effort", line: lineOf("effort", state), text };
  }
  const problem = model === undefined ? undefined : modelProblem?.(model);
  if (problem) {
    const text = `the model ${quote(model!)} ${problem}`;
    yield { check: "invalid-model", line: lineOf("model", state), text };
  }
  if (state.permissions && neverAsks) {
    const text = `${title} never asks for permission. It only loses its shell, unless its tools ` +
      "name one. To be asked, use another backend";
    yield { check: "never-asks", line: lineOf("permissions", state), text };
  }
  const builtIn = tools?.builtIn ?? [];
  for (const name of state.tools ?? []) {
    if (builtIn.includes(name) || name.startsWith("mcp__")) continue;
    const text = `${quote(name)} is none of the usual tools of ${title}. ` +
      (didYouMean(name, builtIn) ?? `Those are ${builtIn.join(", ")}`);
    yield { check: "unknown-tool", line: lineOf("tools", state), text };
  }
}

function* checkImplicit(state: PromptState): StateFindings {
  const implicit = implicitTag(state.policy);
  if (state.forceImplicit && !implicit) {
    const text = "force_implicit has no single transition to take. " +
      "Allow exactly one, with a target or a result's payload, or remove the key";
    yield { check: "force-implicit-invalid", line: lineOf("force_implicit", state), text };
  } else if (implicit && !state.forceImplicit) {
    const text = `an answer with no tag takes <${implicit.name}> ${quote(implicit.content)}`;
    yield { check: "implicit-transition", line: lineOf("allowed_transitions", state), text };
  }
}

function* checkEntriesAreUsed({ policy, body }: PromptState): StateFindings {
  if (policy.length < 2) return;
  for (const { target, line } of policy) {
    if (target === undefined || body.includes(stemOf(target.trim()))) continue;
    const text = `${quote(target)} is allowed, but the prompt never mentions it. ` +
      "Tell the model when to go there, or remove the entry";
    yield { check: "unused-allowed-transition", line, text };
  }
}

function lineOf(key: string, { keyLine, line }: State): number {
  return keyLine?.[key] ?? line;
}
