// An ask is a person's to answer, so `answer_ask` shows it to the user as a form.

import type { PrimitiveSchemaDefinition } from "@modelcontextprotocol/server";
import * as z from "zod";
import { parseJson } from "../../core/base/json.ts";
import { shellWord } from "../../core/base/text.ts";
import type { AnswerOptions, Ask } from "../../sdk/client/asks.ts";
import { resolveRunId } from "../commands/runs/connect.ts";
import { sanitize } from "../terminal/output.ts";
import { readRun, RunAnswer, RunId } from "./run_tools.ts";
import { type Call, defineTool, READS, RUNS_STEPS, shortened, type Tool } from "./tool.ts";

export const listAsksTool = defineTool({
  name: "list_asks",
  title: "List open asks",
  description: "List the questions that runs have for people, nearest deadline first.",
  annotations: READS,
  input: z.strictObject({
    limit: z.int().min(1).max(50).default(10),
    cursor: z.string().optional().describe("The next_cursor of the page before"),
  }),
  output: z.object({
    asks: z.array(z.object({
      run_id: z.string(),
      ask_id: z.string(),
      workflow: z.string(),
      title: z.string().optional(),
      question: z.string(),
      choices: z.array(z.string()).optional(),
      schema: z.unknown().optional().describe("The JSON Schema that an answer's value must fit"),
      timeout_at: z.string().optional(),
    })),
    total: z.int(),
    next_cursor: z.string().optional(),
  }),
  async run(options, { connect }) {
    const { asks, total, page } = await connect().client.asks.list(options);
    return {
      asks: asks.map(({ runId, askId, workflowId, title, prompt, choices, schema, timeoutAt }) => ({
        run_id: runId,
        ask_id: askId,
        workflow: workflowId,
        title,
        question: shortened(prompt, `ray runs show ${runId}`, 1000),
        choices,
        schema,
        timeout_at: timeoutAt,
      })),
      total,
      next_cursor: page.nextCursor,
    };
  },
});

const WhichAsk = z.strictObject({ run_id: RunId, ask_id: z.string().min(1) });

const WithAnswer = WhichAsk.extend({
  choice: z.string().optional().describe("One of the ask's choices"),
  response: z.string().optional().describe("The answer's text, or a comment beside a choice"),
  value: z.unknown().optional().describe("For an ask with a schema"),
});

export function answerAskTool(mayDecide: boolean): Tool {
  return defineTool({
    name: "answer_ask",
    title: "Answer an ask",
    description: mayDecide
      ? "Answer a run's open ask, so that the run goes on. With no choice, response or value, " +
        "the user is shown the ask and answers it."
      : "Show a run's open ask to the user as a form, and send what they answer, so that the " +
        "run goes on. You cannot give the answer yourself.",
    annotations: RUNS_STEPS,
    input: mayDecide ? WithAnswer : WhichAsk,
    output: RunAnswer,
    async run({ run_id, ask_id, ...given }, call) {
      const remote = call.connect();
      const ask = await remote.client.asks.get(await resolveRunId(remote, run_id), ask_id);
      const answer = Object.keys(given).length > 0 ? given : answerOfUser(ask, call);
      await remote.client.asks.answer(ask.runId, ask.askId, answer);
      return await readRun(remote, ask.runId);
    },
  });
}

function answerOfUser(ask: Ask, { elicit }: Call): AnswerOptions {
  const { runId, askId, workflowId, title, prompt, choices, schema, diffAt } = ask;
  if (ask.fileAffordance?.slots?.length) {
    throw new Error("This ask needs files, which the user can give in the web UI");
  }
  const hasValue = schema !== undefined;
  const flat = FlatSchema.safeParse(schema).data;
  const fields: Record<string, PrimitiveSchemaDefinition> = {};
  if (choices) fields.choice = { type: "string", title: "Choice", enum: choices };
  for (const [name, field] of Object.entries(flat?.properties ?? {})) {
    fields[`value.${name}`] = { title: name, ...field } as PrimitiveSchemaDefinition;
  }
  if (hasValue && !flat) {
    const description = `JSON that fits ${JSON.stringify(schema)}`;
    fields.value = { type: "string", title: "Value", description };
  }
  const required = [
    ...choices ? ["choice"] : [],
    ...flat ? flat.required.map((name) => `value.${name}`) : hasValue ? ["value"] : [],
    ...choices || hasValue ? [] : ["response"],
  ];
  fields.response = { type: "string", title: choices || hasValue ? "Comment" : "Answer" };

  const message = [
    `${title ?? runId} (${workflowId}) asks:`,
    prompt,
    diffAt && `See its changes with: ray runs diff ${runId} --at ${shellWord(diffAt)}`,
    ask.stagedFiles?.length && "It comes with files, which the web UI shows.",
  ].filter(Boolean).join("\n\n");
  const flags = [choices && "--choice CHOICE", hasValue && "--value JSON"].filter(Boolean);
  const filled = elicit(
    {
      message: sanitize(message),
      requestedSchema: { type: "object", properties: fields, required },
    },
    `ray runs answer ${runId} --ask ${shellWord(askId)} ${flags.join(" ") || "TEXT"}`,
  );
  const { choice, response, value } = Filled.parse(filled);
  if (required.some((name) => filled[name] === undefined)) {
    throw new Error("The user's form came back without its answer, so nothing changed");
  }
  if (!flat) return { choice, response, value: value === undefined ? undefined : valueOf(value) };
  const members = Object.keys(flat.properties).map((name) => [name, filled[`value.${name}`]]);
  return { choice, response, value: Object.fromEntries(members) };
}

const Filled = z.object({ choice: z.string(), response: z.string(), value: z.string() }).partial();

/** MCP's forms have only such fields. The daemon checks the answer against the whole schema. */
const FlatSchema = z.object({
  type: z.literal("object"),
  properties: z.record(
    z.string(),
    z.object({
      type: z.enum(["string", "number", "integer", "boolean"]).optional(),
      enum: z.array(z.string()).optional(),
      title: z.string().optional(),
      description: z.string().optional(),
    }).refine((field) => field.type ?? field.enum)
      .transform((field) => ({ type: "string", ...field })),
  ),
  required: z.array(z.string()).default([]),
}).refine(({ properties, required }) => required.every((name) => name in properties));

function valueOf(json: string): unknown {
  try {
    return parseJson(json);
  } catch {
    throw new Error("The value that the user gave is not JSON, so nothing changed. Ask again");
  }
}
