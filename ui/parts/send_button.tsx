import { signal } from "@preact/signals";
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect } from "preact/hooks";

/** Longer than the gap in a slow double click. */
const PAUSE_MS = 600;

const isPaused = signal(false);
let pauseTimer: ReturnType<typeof setTimeout> | undefined;

interface SendButtonProps {
  class: string;
  disabled?: boolean;
  /** Without it, the button submits its form. */
  onClick?(): void;
  children: ComponentChildren;
}

/**
 * For an act that cannot be undone. When one such button comes or goes, another may move under the
 * pointer, so all of them are disabled for a moment, and no click hits a button that just arrived.
 */
export function SendButton({ disabled, ...rest }: SendButtonProps): JSX.Element {
  useLayoutEffect(() => {
    pause();
    return pause;
  }, []);
  return (
    <button
      {...rest}
      type={rest.onClick ? "button" : "submit"}
      disabled={disabled || isPaused.value}
    />
  );
}

function pause(): void {
  isPaused.value = true;
  clearTimeout(pauseTimer);
  pauseTimer = setTimeout(() => isPaused.value = false, PAUSE_MS);
}
