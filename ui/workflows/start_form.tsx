import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { useAction } from "../api/action.ts";
import { post, project } from "../api/client.ts";
import { draftOf } from "../api/drafts.ts";
import type { Definition, StateWorkflow } from "../api/types.ts";
import { Field, FieldError, Form, obstacleTo } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { go, href } from "../shell/router.ts";
import { plain } from "../text/plain.ts";
import { parseJson } from "../text/typed_json.ts";
import type { Entry } from "./catalog.ts";

const BLANKS: Record<string, unknown> = {
  number: 0,
  integer: 0,
  boolean: false,
  array: [],
  object: {},
};

type Started = { run_id: string };

export function StartForm({ entry }: { entry: Entry }): JSX.Element {
  const { text } = draftOf(`start.${project.value}.${entry.id}`);
  const [draft, setDraft] = [text.value, (typed: string) => text.value = typed];
  const options = useRef<HTMLFieldSetElement>(null);
  const obstacle = obstacleTo("execute");
  const input = entry.form === "state" ? entry.workflow.input : undefined;
  const example = entry.form === "step" ? exampleInput(entry.definition) : "";
  const start = useAction(async () => {
    if (obstacle) return;
    const option = (name: string) =>
      (options.current?.elements.namedItem(name) as HTMLInputElement).value.trim() || undefined;
    const { run_id: runId } = entry.form === "state"
      ? await startStates(entry.workflow, draft, option)
      : await post<Started>("/v1/api/runs", {
        project: project.value,
        definition_id: entry.id,
        input: parseJson(draft || example),
        version: Number(option("version")) || undefined,
        idempotency_key: option("key"),
      });
    setDraft("");
    go(href(["runs", runId]));
  });
  return (
    <Form class="card stack" onSubmit={start.run}>
      {input?.mode === "none"
        ? (
          <>
            <p class="muted">This workflow takes no input.</p>
            <FieldError error={start.error} />
          </>
        )
        : (
          <Field
            label={input ? plain(input.label) || "Input" : "Input (JSON)"}
            hint={input && plain(input.description)}
            error={start.error}
          >
            {(control) => (
              <textarea
                {...control}
                class={input ? undefined : "mono"}
                rows={3}
                spellcheck={input !== undefined}
                required={input?.mode === "required"}
                placeholder={input?.mode === "required" ? "Required" : "Optional"}
                value={draft || example}
                onInput={(event) => setDraft(event.currentTarget.value || (example && " "))}
              />
            )}
          </Field>
        )}
      <details>
        <summary>Options</summary>
        <fieldset class="options" ref={options}>
          {entry.form === "state"
            ? (
              <>
                <Field label="Budget in USD">
                  {(control) => (
                    <input {...control} name="budget" type="number" min={0} step="any" />
                  )}
                </Field>
                <Field label="Model">{(control) => <input {...control} name="model" />}</Field>
              </>
            )
            : (
              <>
                <Field label="Version">
                  {(control) => <input {...control} name="version" type="number" min={1} />}
                </Field>
                <Field label="Idempotency key">
                  {(control) => <input {...control} name="key" />}
                </Field>
              </>
            )}
        </fieldset>
      </details>
      <div class="row wrap">
        <button type="submit" class="button primary" disabled={start.isBusy || !!obstacle}>
          <Icon name="runs" />Start run
        </button>
        <p class="hint">{obstacle}</p>
      </div>
    </Form>
  );
}

function startStates(
  { id, input }: StateWorkflow,
  text: string,
  option: (name: string) => string | undefined,
): Promise<Started> {
  return post("/runs", {
    workflow_id: id,
    input: input.mode === "none" ? undefined : text || undefined,
    budget: Number(option("budget")) || undefined,
    model: option("model"),
  });
}

/** The fields that the input's schema demands, left blank. */
function exampleInput({ body: { input_schema: schema } }: Definition): string {
  if (!schema?.required?.length) return "";
  const fields = schema.required.map((
    name,
  ) => [name, BLANKS[`${schema.properties?.[name]?.type}`] ?? ""]);
  return JSON.stringify(Object.fromEntries(fields), null, 2);
}
