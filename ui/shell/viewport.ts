import { signal } from "@preact/signals";

/** The width at which the style sheets go to one column. */
const narrow = matchMedia("(max-width: 800px)");

export const isNarrow = signal(narrow.matches);

narrow.addEventListener("change", () => isNarrow.value = narrow.matches);
