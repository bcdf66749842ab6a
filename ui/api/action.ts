import { useSignal } from "@preact/signals";

export interface Action<Args extends unknown[]> {
  run(...args: Args): Promise<void>;
  isBusy: boolean;
  error: unknown;
  clearError(): void;
}

/** An asynchronous action of the user's, which runs only once at a time. */
export function useAction<Args extends unknown[]>(
  act: (...args: Args) => Promise<unknown>,
): Action<Args> {
  const isBusy = useSignal(false);
  const error = useSignal<unknown>(undefined);
  return {
    isBusy: isBusy.value,
    error: error.value,
    clearError: () => error.value = undefined,
    async run(...args) {
      if (isBusy.peek()) return;
      isBusy.value = true;
      error.value = undefined;
      await act(...args).catch((thrown: unknown) => error.value = thrown);
      isBusy.value = false;
    },
  };
}
