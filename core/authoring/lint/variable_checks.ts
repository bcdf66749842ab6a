// Checks that something sets each `{{placeholder}}` and `RAYMOND_*` variable that a state reads.

import { parsePath } from "../../base/expressions/path.ts";
import type { JsonObject } from "../../base/json.ts";
import { scanTags } from "../../base/tags/tag_scanner.ts";
import { TAG_CONTENT } from "../../base/tags/tags.ts";
import { didYouMean } from "../../base/text.ts";
import type { Outline, OutlinedState } from "../../forms/state/analysis/outline.ts";
import { isComputed } from "../../forms/state/analysis/tags.ts";
import { forkVariableNames } from "../../forms/state/language/attributes.ts";
import {
  type PromptState,
  type ScriptState,
  statesCalled,
} from "../../forms/state/scopes/scope.ts";
import type { StateFindings } from "./finding.ts";
import { fixForUnknownField, inputSchemas } from "./output_checks.ts";
import { needsWorkspace } from "./workspace_checks.ts";

const PLACEHOLDERS = [
  "input",
  "workflow_id",
  "agent_id",
  "task_folder",
  "context_tokens",
  "ask_id",
];
/** A script has these as `RAY_NAME`, and the ones above as `RAYMOND_NAME`. */
const RAY_PLACEHOLDERS = ["run_input", "answered_by"];
const WORKSPACE_PLACEHOLDERS = ["branch", "base", "repository"];
const VARIABLES = [...PLACEHOLDERS, "session_id"].map((name) => `RAYMOND_${name.toUpperCase()}`);

// Other templates' syntax, such as `${{ github.sha }}` or `{{.Name}}`, is left alone.
const PLACEHOLDER = /(?<!\$)\{\{( ?\w+(?:[.[][\w.[\]-]+)? ?)\}\}/g;
const VARIABLE = /\bRAYMOND_[A-Z0-9_]*[A-Z0-9]\b/g;
/** With a default, as in `${RAY_BRANCH:-main}`, the script does without it. */
const WORKSPACE_VARIABLE = /\$\{?(RAY_(?:BRANCH|BASE|REPOSITORY))\b(?!:?[-+=])/g;
const ASSIGNMENT = /\b(RAYMOND_[A-Z0-9_]+)=/g;

/** Stands for the target of a fork that is known only when it runs. */
const ANY_STATE = "";

export function variableChecker(outline: Outline): (outlined: OutlinedState) => StateFindings {
  const forked = forkedNames(outline);
  const { environment, workspace } = outline.scope.manifest;
  const inputs = inputSchemas(outline);
  const fromManifest = Object.keys(environment);

  return function* ({ state, transitions }): StateFindings {
    if (state.type === "broken") return;
    const names = [
      ...PLACEHOLDERS,
      ...RAY_PLACEHOLDERS,
      ...workspace ? WORKSPACE_PLACEHOLDERS : [],
      ...forked.get(state.name) ?? [],
      ...forked.get(ANY_STATE) ?? [],
    ];
    const filled = transitions.filter(({ tag, isInPolicy }) =>
      isInPolicy || (state.type === "script" && TAG_CONTENT[tag] === "locator")
    ).map(({ attributes, line }) => ({ text: attributes.get("input") ?? "", line }));
    const lines = linesOf(state);
    const schemas = new Map([["input", inputs.get(state.name)]]);
    if (state.type === "prompt") yield* checkPlaceholders(lines, names, schemas);
    if (state.type === "prompt" && state.output) {
      const templates = state.policy.flatMap(({ payload = "", attributes: { key = "" }, line }) =>
        [payload, key].map((text) => ({ text, line }))
      );
      schemas.set("output", [state.output]);
      yield* checkPlaceholders([...filled, ...templates], [...names, "output"], schemas);
    } else yield* checkPlaceholders(filled, names, schemas);
    if (state.type === "script") yield* checkUnfilled(lines, filled);
    const assigned = [...state.body.matchAll(ASSIGNMENT)].map(([, name]) => name!);
    yield* checkVariables(lines, [...VARIABLES, ...fromManifest, ...assigned]);
    for (const { name, line } of workspace ? [] : matchesIn(lines, WORKSPACE_VARIABLE)) {
      if (!fromManifest.includes(name)) yield needsWorkspace(name, line);
    }
  };
}

interface Line {
  text: string;
  line: number;
}

/** `schemas` has, by name, what the JSON in a variable is known to fit. */
function* checkPlaceholders(
  lines: Line[],
  known: string[],
  schemas: Map<string, JsonObject[] | undefined>,
): StateFindings {
  for (const { written, name: path, line } of matchesIn(lines, PLACEHOLDER)) {
    if (known.includes(path)) continue;
    const [root = path, ...fields] = path.includes(" ") ? [] : parsePath(path) ?? [];
    const name = String(root);
    if (known.includes(name)) {
      const fix = fixForUnknownField(schemas.get(name) ?? [], fields);
      const text = `the schema has no field for ${written}, so it is left empty. ${fix}`;
      if (fix) yield { check: "unknown-output-field", line, text };
      continue;
    }
    if (WORKSPACE_PLACEHOLDERS.includes(name)) {
      yield needsWorkspace(written, line);
      continue;
    }
    const fix = (name === "result" ? "Did you mean input?" : didYouMean(name, known)) ??
      "Correct the name, or pass it as an attribute of a <fork>";
    const text = `nothing sets ${written}, so it stays as it is written. ${fix}`;
    yield { check: "unset-placeholder", line, text };
  }
}

/** Of a script's text, only the input of a `-workflow` tag is filled in. */
function* checkUnfilled(lines: Line[], filled: Line[]): StateFindings {
  const inputs = new Set(matchesIn(filled, PLACEHOLDER).map(({ name }) => name));
  for (const { written, name, line } of matchesIn(lines, PLACEHOLDER)) {
    const prefix = PLACEHOLDERS.includes(name)
      ? "RAYMOND"
      : [...RAY_PLACEHOLDERS, ...WORKSPACE_PLACEHOLDERS].includes(name) && "RAY";
    if (!prefix || inputs.has(name)) continue;
    const text = `${written} is not filled in in a script. Use $${prefix}_${name.toUpperCase()}`;
    yield { check: "unset-placeholder", line, text };
  }
}

function* checkVariables(lines: Line[], known: string[]): StateFindings {
  const isKnown = new Set(known);
  for (const { written, line } of matchesIn(lines, VARIABLE)) {
    if (isKnown.has(written)) continue;
    const fix = written === "RAYMOND_RESULT"
      ? "Did you mean RAYMOND_INPUT?"
      : `Use one of ${VARIABLES.join(", ")}`;
    yield { check: "unset-variable", line, text: `nothing sets ${written}. ${fix}` };
  }
}

/** By state, the names that the workflow's forks hand to it. */
function forkedNames({ scope, states }: Outline): Map<string, Set<string>> {
  const byState = new Map<string, Set<string>>();
  for (const { state, transitions } of states.values()) {
    // A policy need not list the attributes that its prompt asks the model for.
    const written = state.type === "prompt" ? scanTags(state.body).tags : [];
    const tags = [
      ...transitions,
      ...written.map((tag) => ({ ...tag, tag: tag.name, target: tag.content.trim() })),
    ];
    for (const { target, attributes } of tags.filter(({ tag }) => tag === "fork")) {
      const isOpen = target === undefined || isComputed(target);
      for (const file of isOpen ? [ANY_STATE] : statesCalled(scope, target)) {
        const names = byState.get(file) ?? new Set();
        for (const name of forkVariableNames(attributes)) names.add(name);
        byState.set(file, names);
      }
    }
  }
  return byState;
}

function linesOf({ type, body, line, bodyLine }: PromptState | ScriptState): Line[] {
  return body.split("\n")
    .map((text, above) => ({ text, line: bodyLine === undefined ? line : bodyLine + above }))
    .filter(({ text }) => type === "prompt" || !text.trimStart().startsWith("#"));
}

function* matchesIn(lines: Line[], pattern: RegExp) {
  for (const { text, line } of lines) {
    for (const [written, name = ""] of text.matchAll(pattern)) yield { written, name, line };
  }
}
