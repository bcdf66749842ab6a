// The controls for an ask's `schema`.

import type { ComponentChildren, JSX } from "preact";
import { useId, useRef } from "preact/hooks";
import type { Misfit } from "../../core/base/json_schema.ts";
import { Field, FieldError } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { plain } from "../text/plain.ts";
import { type Entry, entryOf, partsOf, pointerTo, type Shape } from "./schema_shape.ts";

const CONTROLS = "input, select, textarea, button";
const YES_OR_NO = [{ label: "Yes", value: true }, { label: "No", value: false }];
const KEYBOARDS = new Map([["email", "email"], ["uri", "url"]]);

interface Props<Kind = Shape["kind"]> {
  shape: Shape & { kind: Kind };
  /** Shown unless the schema has a title. */
  name: string;
  isRequired: boolean;
  pointer: string;
  entry: Entry | undefined;
  /** Those at `pointer` or inside it. */
  misfits: Misfit[];
  /** `changedAt` points to the part of it that changed. */
  onChange(entry: Entry, changedAt: string): void;
}

export function SchemaFields(props: Props): JSX.Element {
  const { shape } = props;
  if (shape.kind === "object") return <ObjectFields {...props} shape={shape} />;
  if (shape.kind === "list") return <ListFields {...props} shape={shape} />;
  return <Control {...props} />;
}

function Control(props: Props): JSX.Element {
  const { shape, entry, pointer } = props;
  const onChange = (text: string) => props.onChange(text, pointer);
  const text = typeof entry === "string" ? entry : "";
  const isRequired = props.isRequired && !shape.isNullable;
  const hint = [shape.description, shape.kind === "json" && "Type it as JSON."].filter(Boolean);
  return (
    <Field
      label={labelOf(props)}
      hint={plain(hint.join(" "))}
      error={errorOf(props, props.misfits)}
    >
      {(control) => {
        if (shape.kind === "boolean" && isRequired) {
          return (
            <input
              {...control}
              type="checkbox"
              checked={text === "true"}
              onChange={(event) => onChange(event.currentTarget.checked ? "true" : "")}
            />
          );
        }
        const shared = {
          ...control,
          "aria-required": isRequired,
          value: text,
          onInput: (event: { currentTarget: { value: string } }) =>
            onChange(event.currentTarget.value),
        };
        switch (shape.kind) {
          case "boolean":
          case "options":
            return (
              <select {...shared}>
                <option value="">{isRequired ? "Choose…" : "None"}</option>
                {(shape.kind === "options" ? shape.options : YES_OR_NO).map((
                  { label, value },
                  index,
                ) => <option key={index} value={JSON.stringify(value)}>{plain(label)}</option>)}
              </select>
            );
          // A phone's keypad for decimals may have no minus sign, and a comma in place of the point.
          case "number":
            return <input {...shared} autocomplete="off" />;
          case "text":
            if (shape.format === "date") return <input {...shared} type="date" />;
            return shape.format
              ? <input {...shared} inputMode={KEYBOARDS.get(shape.format)} autocapitalize="off" />
              : <textarea {...shared} rows={1} />;
          default:
            return (
              <textarea {...shared} class="mono" rows={3} spellcheck={false} autocapitalize="off" />
            );
        }
      }}
    </Field>
  );
}

function ObjectFields(props: Props<"object">): JSX.Element {
  const { shape: { members }, pointer, entry, misfits, onChange } = props;
  const parts = members.map((_, index) => partsOf(entry)[index] ?? "");
  const pointers = members.map(({ name }) => pointerTo(pointer, name));
  return (
    <Group {...props} childPointers={pointers}>
      {members.map((member, index) => (
        <SchemaFields
          key={member.name}
          {...member}
          pointer={pointers[index]!}
          entry={parts[index]}
          misfits={misfits.filter((misfit) => isWithin(misfit, pointers[index]!))}
          onChange={(changed, at) => onChange(parts.with(index, changed), at)}
        />
      ))}
    </Group>
  );
}

function ListFields(props: Props<"list">): JSX.Element {
  const { shape: { item }, pointer, entry, misfits, onChange } = props;
  const parts = partsOf(entry);
  const pointers = parts.map((_, index) => pointerTo(pointer, index));
  const title = titleOf(props);
  const addButton = useRef<HTMLButtonElement>(null);
  function add(): void {
    onChange([...parts, entryOf(item)], pointerTo(pointer, parts.length));
    requestAnimationFrame(() =>
      addButton.current?.previousElementSibling?.querySelector<HTMLElement>(CONTROLS)?.focus()
    );
  }
  function remove(index: number): void {
    onChange(parts.toSpliced(index, 1), pointer);
    addButton.current?.focus();
  }
  return (
    <Group {...props} childPointers={pointers}>
      {parts.map((part, index) => (
        <div key={index} class="list-item">
          <SchemaFields
            shape={{ ...item, title: `${item.title ?? title} ${index + 1}` }}
            name=""
            isRequired
            pointer={pointers[index]!}
            entry={part}
            misfits={misfits.filter((misfit) => isWithin(misfit, pointers[index]!))}
            onChange={(changed, at) => onChange(parts.with(index, changed), at)}
          />
          <button
            type="button"
            class="button quiet square"
            aria-label={`Remove ${plain(item.title ?? title)} ${index + 1}`}
            onClick={() => remove(index)}
          >
            <Icon name="close" />
          </button>
        </div>
      ))}
      <button type="button" class="button" ref={addButton} onClick={add}>
        <Icon name="plus" />Add<span class="unseen">to {title}</span>
      </button>
    </Group>
  );
}

/** It shows the misfits that belong to none of its children. */
function Group(
  props: Props & { childPointers: string[]; children: ComponentChildren },
): JSX.Element {
  const { shape, pointer, misfits, childPointers, children } = props;
  const id = useId();
  const own = misfits.filter((misfit) => !childPointers.some((child) => isWithin(misfit, child)));
  const isWholeForm = pointer === "" && shape.kind === "object" && !shape.title;
  return (
    <fieldset class={pointer === "" ? "schema-group" : "schema-group nested"} aria-describedby={id}>
      <legend class={isWholeForm ? "unseen" : undefined}>{labelOf(props)}</legend>
      <div id={id}>
        {shape.description && <p class="hint">{plain(shape.description)}</p>}
        <FieldError error={errorOf(props, own)} />
      </div>
      {children}
    </fieldset>
  );
}

/** Moves the focus to the first field that shows an error. */
export function focusFirstMisfit(form: HTMLElement | null): void {
  form?.querySelector(".field-error")?.closest(".field, fieldset")
    ?.querySelector<HTMLElement>(CONTROLS)?.focus();
}

export function isWithin({ pointer }: Misfit, parent: string): boolean {
  return pointer === parent || pointer.startsWith(`${parent}/`);
}

/** `due_date` and `dueDate` both read "Due date". */
function titleOf({ shape, name }: Props): string {
  const words = name.replace(/(?<=[a-z])[A-Z](?=[a-z])/g, (first) => ` ${first.toLowerCase()}`)
    .replaceAll("_", " ");
  return plain(shape.title ?? words.charAt(0).toUpperCase() + words.slice(1));
}

function labelOf(props: Props): string {
  return titleOf(props) + (props.isRequired && !props.shape.isNullable ? "" : " (optional)");
}

/** The daemon names a field by its path, such as `value.lines.0`. Here it has a title instead. */
function errorOf(props: Props, misfits: Misfit[]): Error | undefined {
  if (misfits.length === 0) return undefined;
  const path = `value${props.pointer.replaceAll("/", ".")} `;
  const lines = misfits.map(({ message }) =>
    message.startsWith(path) ? `${titleOf(props)} ${message.slice(path.length)}` : message
  );
  return new Error(lines.join("\n"));
}
