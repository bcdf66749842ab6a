// The tools that list workflows, and that check one's files with no daemon.

import { resolve } from "node:path";
import * as z from "zod";
import { SEVERITIES } from "../../core/authoring/lint/finding.ts";
import type { Workflow, WorkflowProblem } from "../../protocol/replies/definitions.ts";
import { lintWorkflow, scopeArgument } from "../commands/authoring.ts";
import { displayPath, runSuites } from "../commands/run_tests.ts";
import { findProject } from "../project/project.ts";
import { defineTool, READS, RUNS_STEPS, shortened } from "./tool.ts";

const MAX_PROBLEMS_LISTED = 30;
const MAX_WORKFLOWS_LISTED = 100;

const Path = z.string().min(1);

export const WORKFLOW_TOOLS = [
  defineTool({
    name: "list_workflows",
    title: "List workflows",
    description: "List the workflows that the daemon can start, and those that are broken.",
    annotations: READS,
    input: z.strictObject({
      search: z.string().default("").describe("Only those whose id holds this text"),
    }),
    output: z.object({
      workflows: z.array(z.object({
        id: z.string(),
        description: z.string().optional(),
        input: z.string().optional().describe("Whether it takes an input, and what that is"),
        broken: z.string().optional().describe("Why it cannot start"),
      })).describe(`The first ${MAX_WORKFLOWS_LISTED}`),
      total: z.int(),
    }),
    async run({ search }, { connect }) {
      const { client } = connect();
      const [found, problems, definitions] = await Promise.all([
        client.request<Workflow[]>("GET", "/workflows"),
        client.request<WorkflowProblem[]>("GET", "/workflows/problems"),
        client.definitions.list(),
      ]);
      const all = [
        ...found.map(({ id, name, description, input }) => ({
          id,
          description: shortened(description || name, "see its manifest", 500) || undefined,
          input: [input.mode, input.label, input.description].filter(Boolean).join(": "),
        })),
        ...[...new Set(definitions.map(({ id }) => id))].map((id) => ({ id })),
        ...problems.map(({ id, error }) => ({ id, broken: error })),
      ].filter(({ id }) => id.includes(search));
      return { workflows: all.slice(0, MAX_WORKFLOWS_LISTED), total: all.length };
    },
  }),
  defineTool({
    name: "lint_workflow",
    title: "Lint a workflow",
    description:
      "Find mistakes in a state workflow's files without running it. It needs no daemon.",
    annotations: READS,
    input: z.strictObject({
      path: Path.describe("Its folder, .yaml or .zip file, or a folder of workflows"),
    }),
    output: z.object({
      ok: z.boolean().describe("Whether it has no error"),
      findings: z.array(z.object({ severity: z.enum(SEVERITIES), message: z.string() }))
        .describe(`The first ${MAX_PROBLEMS_LISTED}, errors first`),
      total: z.int(),
    }),
    async run({ path }) {
      // A resolved path is never taken for a URL, which would be downloaded.
      const { findings, warnings } = await lintWorkflow(scopeArgument(resolve(path)));
      const all = [
        ...findings.filter(({ severity }) => severity === "error"),
        ...findings.filter(({ severity }) => severity === "warning"),
        ...warnings.map((message) => ({ severity: "warning" as const, message })),
      ].map(({ severity, message }) => ({ severity, message }));
      const ok = all[0]?.severity !== "error";
      return { ok, findings: all.slice(0, MAX_PROBLEMS_LISTED), total: all.length };
    },
  }),
  defineTool({
    name: "test_workflow",
    title: "Test a workflow",
    description: "Run a state workflow's test files, with no model, no cost and no daemon. Its " +
      "scripts and the tests' own bash really run, with the user's rights.",
    annotations: RUNS_STEPS,
    input: z.strictObject({
      path: Path.describe("A workflow, a folder of workflows or one test file"),
    }),
    output: z.object({
      passed: z.int(),
      failed: z.int(),
      failures: z.array(z.object({
        file: z.string(),
        failure: z.string(),
        states: z.string().optional().describe("Those that the main agent went through"),
      })).describe(`The first ${MAX_PROBLEMS_LISTED}`),
      warnings: z.array(z.string()),
    }),
    async run({ path }, { signal, report }) {
      const warnings: string[] = [];
      const suites = await Array.fromAsync(runSuites(findProject(Deno.cwd()), [resolve(path)], {
        keepsFailed: false,
        signal,
        onTest: ({ name }) => report(name),
        warn: (message) => warnings.push(message),
      }));
      for (const { location, unreached } of suites) {
        if (unreached.length === 0) continue;
        warnings.push(`No test of ${location} reached ${unreached.join(", ")}`);
      }
      const tests = suites.flatMap((suite) => suite.tests);
      const failures = tests.flatMap(({ file, failure, states }) =>
        failure === undefined
          ? []
          : { file: displayPath(file), failure: shortened(failure, "ray test", 1000), states }
      );
      return {
        passed: tests.length - failures.length,
        failed: failures.length,
        failures: failures.slice(0, MAX_PROBLEMS_LISTED),
        warnings: warnings.slice(0, MAX_PROBLEMS_LISTED),
      };
    },
  }),
];
