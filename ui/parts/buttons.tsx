import { useSignal } from "@preact/signals";
import type { ComponentChildren, JSX } from "preact";
import { useAction } from "../api/action.ts";
import { messageOf } from "../text/plain.ts";
import { Icon, type IconName } from "./icon.tsx";

const COPIED_SHOWN_MS = 1500;
const DOWNLOAD_START_MS = 60_000;

export function IconButton(
  { icon, label, onClick }: { icon: IconName; label: string; onClick(): void },
): JSX.Element {
  return (
    <button
      type="button"
      class="button quiet square"
      aria-label={label}
      title={label}
      onClick={onClick}
    >
      <Icon name={icon} />
    </button>
  );
}

export function CopyButton(
  { text, label = "Copy" }: { text: string; label?: string },
): JSX.Element | null {
  const isCopied = useSignal(false);
  // Browsers offer no clipboard to a page on plain HTTP from another machine.
  if (!navigator.clipboard) return null;
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    isCopied.value = true;
    setTimeout(() => isCopied.value = false, COPIED_SHOWN_MS);
  };
  return <IconButton icon={isCopied.value ? "check" : "copy"} label={label} onClick={copy} />;
}

interface DownloadProps {
  name: string;
  load(): Promise<Blob>;
  children: ComponentChildren;
}

export function DownloadButton({ name, load, children }: DownloadProps): JSX.Element {
  const download = useAction(async () => {
    // Without its own type, no file can open as a page of this origin.
    const href = URL.createObjectURL(
      new Blob([await load()], { type: "application/octet-stream" }),
    );
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_START_MS);
  });
  return (
    <>
      {download.error !== undefined && (
        <span class="field-error" role="alert">{messageOf(download.error)}</span>
      )}
      <button type="button" class="button quiet" disabled={download.isBusy} onClick={download.run}>
        <Icon name="download" />
        {children}
      </button>
    </>
  );
}
