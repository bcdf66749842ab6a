import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { IconButton } from "../parts/buttons.tsx";
import { Field } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { bytes } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { describeLimits, withFreeName, type Zone } from "./uploads.ts";

interface DropZoneProps {
  zone: Zone;
  files: File[];
  error: unknown;
  onChange(files: File[]): void;
}

export function DropZone({ zone, files, error, onChange }: DropZoneProps): JSX.Element {
  const isHovered = useSignal(false);
  const take = (list: FileList | null | undefined) => {
    const added = [...list ?? []].map((file) => withFreeName(file, zone));
    if (added.length === 0) return;
    const kept = files.filter(({ name }) => !added.some((file) => file.name === name));
    onChange(zone.isSlot ? added : [...kept, ...added]);
  };
  // The daemon takes any text as any text type, so a picker's filter would hide valid files.
  const canFilter = zone.types.every((type) => /^image\/|^application\/pdf$/.test(type));
  return (
    <Field label={zone.isSlot ? plain(zone.field) : "Files"} error={error}>
      {(control) => (
        <>
          <div
            class={isHovered.value ? "drop hovered" : "drop"}
            onDragOver={(event) => {
              event.preventDefault();
              isHovered.value = true;
            }}
            onDragLeave={() => isHovered.value = false}
            onDrop={(event) => {
              event.preventDefault();
              isHovered.value = false;
              take(event.dataTransfer?.files);
            }}
          >
            <Icon name="upload" />
            <span>
              {zone.isSlot ? "Choose or drop a file" : "Choose or drop files"}
              <span class="hint">{plain(describeLimits(zone))}</span>
            </span>
            <input
              {...control}
              type="file"
              multiple={!zone.isSlot}
              accept={canFilter ? zone.types.join(",") : undefined}
              onChange={({ currentTarget }) => {
                take(currentTarget.files);
                currentTarget.value = "";
              }}
            />
          </div>
          {files.map((file) => (
            <div key={file.name} class="row chosen-file">
              <Icon name="file" />
              <span class="clip">{plain(file.name)}</span>
              <span class="muted nowrap push">{bytes(file.size)}</span>
              <IconButton
                icon="close"
                label={`Remove ${plain(file.name)}`}
                onClick={() => onChange(files.filter((other) => other !== file))}
              />
            </div>
          ))}
        </>
      )}
    </Field>
  );
}
