import type { ComponentChildren, JSX } from "preact";
import { storedSignal } from "../api/storage.ts";
import { isNarrow } from "../shell/viewport.ts";
import { plain } from "../text/plain.ts";
import { Dialog } from "./dialog.tsx";
import { type DisplayStatus, Status } from "./status.tsx";

const PERCENT = { least: 20, usual: 38, most: 70, step: 3 };

const chosenPercent = storedSignal("inspector_percent");

interface SplitProps {
  children: ComponentChildren;
  inspector: ComponentChildren;
  /** On a phone the inspector is a sheet, which is open only while this is set. */
  onDismiss?: () => void;
}

/** A view, and beside it an inspector that can be dragged wider. */
export function Split({ children, inspector, onDismiss }: SplitProps): JSX.Element {
  const percent = Number(chosenPercent.value) || PERCENT.usual;
  const resize = (wanted: number) =>
    chosenPercent.value = Math.min(Math.max(wanted, PERCENT.least), PERCENT.most).toFixed(1);
  return (
    <div class="split">
      <div class="split-view">{children}</div>
      {isNarrow.value
        ? onDismiss && <Dialog title="Details" onClose={onDismiss}>{inspector}</Dialog>
        : (
          <section class="inspector" aria-label="Inspector" style={{ width: `${percent}%` }}>
            <div
              class="grip"
              role="separator"
              aria-label="Width of the inspector"
              aria-orientation="vertical"
              aria-valuenow={percent}
              tabIndex={0}
              onPointerDown={(event) => {
                event.preventDefault();
                event.currentTarget.setPointerCapture(event.pointerId);
              }}
              onPointerMove={({ currentTarget, pointerId, clientX }) =>
                currentTarget.hasPointerCapture(pointerId) &&
                resize(100 - 100 * clientX / innerWidth)}
              onKeyDown={({ key }) => {
                if (key === "ArrowLeft") resize(percent + PERCENT.step);
                if (key === "ArrowRight") resize(percent - PERCENT.step);
              }}
            />
            {inspector}
          </section>
        )}
    </div>
  );
}

/** What an inspector holds. */
export function InspectorPanel(
  { title, status, children }: {
    title: string;
    status?: DisplayStatus;
    children: ComponentChildren;
  },
): JSX.Element {
  return (
    <div class="inspection" tabIndex={0}>
      <div class="row spread">
        <h2 class="clip">{plain(title)}</h2>
        {status && <Status of={status} />}
      </div>
      {children}
    </div>
  );
}
