import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import type { StartedRun } from "../../protocol/replies/runs.ts";
import { useAction } from "../api/action.ts";
import { newIdempotencyKey, post, project } from "../api/client.ts";
import { type Draft, draftOf } from "../api/drafts.ts";
import { Field, FieldError, Form, invalidField, TextField, whyCannotSend } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { When } from "../parts/time.tsx";
import { go, href } from "../shell/router.ts";
import { shortId } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { parseJson } from "../text/typed_json.ts";
import { parseAmount, parseCount } from "../text/typed_number.ts";
import type { Definition, Entry } from "./catalog.ts";

const BLANKS: Record<string, unknown> = {
  number: 0,
  integer: 0,
  boolean: false,
  array: [],
  object: {},
};

/** `name` is the field's in the request. */
type Option = {
  name: string;
  label: string;
  inputMode?: "decimal" | "numeric";
  placeholder?: string;
};

export function StartForm({ entry }: { entry: Entry }): JSX.Element {
  const draft = draftOf(`start.${project.value}.${entry.id}`);
  const options = optionsOf(entry);
  const showsOptions = useSignal(options.some(({ name }) => draft.field(name).value));
  const earlierRun = useSignal<StartedRun | undefined>(undefined);
  const disabledReason = whyCannotSend("start");
  const input = entry.form === "state" ? entry.workflow.input : undefined;
  const example = entry.form === "step" ? exampleInput(entry.definition) : "";
  const optionAtFault = (error: unknown) =>
    options.find(({ name }) => name === invalidField(error));

  const start = useAction(async () => {
    if (disabledReason) return;
    earlierRun.value = undefined;
    try {
      const { run, isNew } = await startRun(entry, draft);
      if (!isNew) return void (earlierRun.value = run);
      draft.discard();
      go(href(["runs", run.run_id]));
    } catch (error) {
      if (optionAtFault(error)) showsOptions.value = true;
      throw error;
    }
  });
  const errorAt = (option?: Option) =>
    optionAtFault(start.error) === option ? start.error : undefined;
  return (
    <Form class="card stack" onSubmit={start.run}>
      {input?.mode === "none"
        ? (
          <>
            <p class="muted">This workflow takes no input.</p>
            <FieldError error={errorAt()} />
          </>
        )
        : (
          <Field
            label={input ? plain(input.label) || "Input" : "Input (JSON)"}
            hint={input && plain(input.description)}
            error={errorAt()}
          >
            {(control) => (
              <textarea
                {...control}
                class={input ? undefined : "mono"}
                rows={3}
                spellcheck={input !== undefined}
                required={input?.mode === "required"}
                placeholder={input?.mode === "required" ? "Required" : "Optional"}
                value={draft.text.value || example}
                onInput={(event) =>
                  draft.text.value = event.currentTarget.value || (example && " ")}
              />
            )}
          </Field>
        )}
      <details
        open={showsOptions.value}
        onToggle={(event) => showsOptions.value = event.currentTarget.open}
      >
        <summary>Options</summary>
        <div class="options">
          {options.map((option) => (
            <TextField
              key={option.name}
              {...option}
              text={draft.field(option.name)}
              error={errorAt(option)}
            />
          ))}
        </div>
      </details>
      {earlierRun.value && <NothingStarted run={earlierRun.value} />}
      <div class="row wrap">
        <button type="submit" class="button primary" disabled={start.isBusy || !!disabledReason}>
          <Icon name="runs" />Start run
        </button>
        <p class="hint">{disabledReason}</p>
      </div>
    </Form>
  );
}

function NothingStarted({ run }: { run: StartedRun }): JSX.Element {
  return (
    <div class="notice amber" role="alert">
      <Icon name="warning" />
      <p>
        Nothing new was started. A start with the same idempotency key made{" "}
        <a href={href(["runs", run.run_id])}>
          {plain(run.title ?? run.definition_id)} {shortId(run.run_id)}
        </a>{" "}
        <When at={run.created_at} />.
      </p>
    </div>
  );
}

function optionsOf(entry: Entry): Option[] {
  const budgetUsd = entry.form === "state"
    ? entry.workflow.default_budget
    : entry.definition.body.limits?.max_cost_usd;
  return [
    { name: "title", label: "Title" },
    {
      name: "max_cost_usd",
      label: "Budget in USD",
      inputMode: "decimal",
      placeholder: budgetUsd ? `${budgetUsd}` : undefined,
    },
    entry.form === "state"
      ? { name: "model", label: "Model" }
      : { name: "version", label: "Version", inputMode: "numeric" },
    { name: "idempotency_key", label: "Idempotency key" },
  ];
}

/**
 * Every start has an idempotency key. The page's own is kept in the draft until a reply comes, so
 * that Start after a lost reply finds the first run and makes no second.
 */
async function startRun(entry: Entry, draft: Draft): Promise<{ run: StartedRun; isNew: boolean }> {
  const typed = (name: string) => draft.field(name).value.trim();
  const request = {
    project: project.value,
    definition_id: entry.id,
    input: inputOf(entry, draft.text.value),
    max_cost_usd: parseAmount("max_cost_usd", typed("max_cost_usd")),
    version: parseCount("version", typed("version")),
    title: typed("title") || undefined,
    model: typed("model") || undefined,
  };
  const [ownKey, keyedRequest] = [draft.field("own_key"), draft.field("keyed_request")];
  if (keyedRequest.value !== JSON.stringify(request)) ownKey.value = newIdempotencyKey();
  keyedRequest.value = JSON.stringify(request);
  const typedKey = typed("idempotency_key");
  const body = { ...request, idempotency_key: typedKey || ownKey.value };
  const run = await post<StartedRun>("/v1/api/runs", body, { repeatable: true });
  return { run, isNew: !typedKey || !run.already_started };
}

function inputOf(entry: Entry, text: string): unknown {
  if (entry.form === "step") return parseJson(text || exampleInput(entry.definition));
  return entry.workflow.input.mode === "none" ? undefined : text || undefined;
}

/** The fields that the input's schema demands, left blank. */
function exampleInput({ body: { input_schema: schema } }: Definition): string {
  if (!schema?.required?.length) return "";
  const fields = schema.required.map((
    name,
  ) => [name, BLANKS[`${schema.properties?.[name]?.type}`] ?? ""]);
  return JSON.stringify(Object.fromEntries(fields), null, 2);
}
