import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Misfit } from "../../core/base/json_schema.ts";
import type { Draft } from "../api/drafts.ts";
import { Code } from "../text/code.tsx";
import { focusFirstMisfit, isWithin, SchemaFields } from "./schema_fields.tsx";
import { type Entry, entryOf, shapeOf, valueOf } from "./schema_shape.ts";

interface ValueInput {
  fields: JSX.Element;
  /** Unset if the fields give no value, and then they say why. */
  read(): { value: unknown } | undefined;
  /** Shows the daemon's refusal at its fields. */
  show(misfits: Misfit[]): void;
}

/** The part of an answer's form that gives its `value`. Unset if the ask has no schema. */
export function useValueInput(schema: unknown, draft: Draft): ValueInput | undefined {
  const schemaText = JSON.stringify(schema, null, 2);
  const shape = useMemo(() => shapeOf(schema), [schemaText]);
  const misfits = useSignal<Misfit[]>([]);
  const box = useRef<HTMLDivElement>(null);
  const checks = useSignal(0);
  useLayoutEffect(() => focusFirstMisfit(box.current), [checks.value]);
  if (schema === undefined) return undefined;

  const entry = (): Entry => draft.entries.value ? JSON.parse(draft.entries.value) : entryOf(shape);
  function change(changed: Entry, pointer: string): void {
    draft.entries.value = JSON.stringify(changed);
    misfits.value = misfits.value.filter((misfit) => !isWithin(misfit, pointer));
  }
  function show(found: Misfit[]): void {
    misfits.value = found;
    checks.value++;
  }
  return {
    fields: (
      <div class="schema-form stack" ref={box}>
        <SchemaFields
          shape={shape}
          name="value"
          isRequired
          pointer=""
          entry={entry()}
          misfits={misfits.value}
          onChange={change}
        />
        {JSON.stringify(shape).includes('"kind":"json"') && (
          <details>
            <summary>The schema that it must fit</summary>
            <Code text={schemaText} />
          </details>
        )}
      </div>
    ),
    read() {
      const found = valueOf(shape, entry());
      show(found.misfits);
      return found.misfits.length === 0 ? found : undefined;
    },
    show,
  };
}
