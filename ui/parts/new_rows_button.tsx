import type { JSX } from "preact";
import { plural } from "../text/format.ts";
import { Icon } from "./icon.tsx";

/** Past this many, the button no longer counts them. */
export const MAX_NEW_ROWS = 100;

/** New rows wait behind this button, so that no row moves under the pointer. */
export function NewRowsButton(
  { amount, noun, onShow }: { amount: number; noun: string; onShow(): void },
): JSX.Element | null {
  if (amount === 0) return null;
  return (
    <button type="button" class="button primary" onClick={onShow}>
      <Icon name="up" />
      {amount < MAX_NEW_ROWS ? plural(amount, `new ${noun}`) : `${MAX_NEW_ROWS}+ new ${noun}s`}
    </button>
  );
}
