import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useMemo } from "preact/hooks";
import type { File as AskFile } from "../../protocol/replies/asks.ts";
import { getBlob, path } from "../api/client.ts";
import { useResource } from "../api/resource.ts";
import { DownloadButton } from "../parts/buttons.tsx";
import { Icon } from "../parts/icon.tsx";
import { Loaded } from "../parts/states.tsx";
import { Code, MAX_SHOWN_CHARS } from "../text/code.tsx";
import { bytes } from "../text/format.ts";
import { plain } from "../text/plain.ts";

const OPEN_AT_FIRST = 3;
const MAX_PICTURE_BYTES = 25 * 1024 * 1024;

type Kind = "image" | "pdf" | "text";

interface FilePreviewsProps {
  /** The route of their ask. */
  route: string;
  files?: AskFile[];
  folded?: boolean;
}

export function FilePreviews({ route, files = [], folded }: FilePreviewsProps): JSX.Element {
  return (
    <>
      {files.map((file, index) => (
        <FilePreview
          key={file.name}
          file={file}
          route={route + path`/files/${file.name}`}
          startsOpen={!folded && index < OPEN_AT_FIRST}
        />
      ))}
    </>
  );
}

function FilePreview(
  { file, route, startsOpen }: { file: AskFile; route: string; startsOpen: boolean },
): JSX.Element {
  const kind = kindOf(file);
  const isOpen = useSignal(startsOpen);
  const title = (
    <>
      <Icon name={kind ? "right" : "file"} />
      <span class="clip">{plain(file.name)}</span>
      <span class="muted nowrap">{bytes(file.size)}</span>
    </>
  );
  return (
    <div class="file">
      <div class="row file-head">
        {kind
          ? (
            <button
              type="button"
              class="row file-title"
              aria-expanded={isOpen.value}
              onClick={() => isOpen.value = !isOpen.value}
            >
              {title}
            </button>
          )
          : <span class="row file-title">{title}</span>}
        <DownloadButton name={plain(file.name)} load={() => getBlob(route)}>
          Download
        </DownloadButton>
      </div>
      {kind && isOpen.value && <Content file={file} route={route} kind={kind} />}
    </div>
  );
}

/** HTML and SVG count as text, and so are shown as their source. */
function kindOf({ content_type: type, size }: AskFile): Kind | undefined {
  if (/^text\/|^image\/svg/.test(type)) return size > 0 ? "text" : undefined;
  if (size > MAX_PICTURE_BYTES) return undefined;
  if (/^image\/(png|jpeg|gif|webp)$/.test(type)) return "image";
  return type === "application/pdf" && navigator.pdfViewerEnabled ? "pdf" : undefined;
}

function Content({ file, route, kind }: { file: AskFile; route: string; kind: Kind }): JSX.Element {
  const content = useResource<string | Blob>(async (shown) => {
    if (shown) return shown;
    if (kind !== "text") return new Blob([await getBlob(route)], { type: file.content_type });
    return await (await getBlob(route, { range: `bytes=0-${MAX_SHOWN_CHARS - 1}` })).text();
  }, [route]);
  return (
    <Loaded from={content} rows={2}>
      {(loaded) =>
        typeof loaded !== "string"
          ? <Picture blob={loaded} name={plain(file.name)} kind={kind} />
          : (
            <>
              <Code
                text={loaded}
                language={/\.(diff|patch)$/.test(file.name) ? "diff" : undefined}
              />
              {file.size > MAX_SHOWN_CHARS && (
                <p class="hint">
                  This is the first {bytes(MAX_SHOWN_CHARS)}. The download has it all.
                </p>
              )}
            </>
          )}
    </Loaded>
  );
}

function Picture({ blob, name, kind }: { blob: Blob; name: string; kind: Kind }): JSX.Element {
  const url = useMemo(() => URL.createObjectURL(blob), [blob]);
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  return kind === "pdf"
    ? <iframe src={`${url}#navpanes=0&view=FitH`} title={name} />
    : <img src={url} alt={name} />;
}
