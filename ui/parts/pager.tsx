import type { JSX } from "preact";
import type { Page } from "../../protocol/fields.ts";
import { hrefWith, pageLocation } from "../shell/router.ts";
import { Icon } from "./icon.tsx";

/** The cursor is in the URL, so the browser's Back is the way to the page before. */
export function Pager({ page }: { page: Page }): JSX.Element | null {
  const isFirst = !pageLocation.value.params.cursor;
  if (isFirst && !page.has_more) return null;
  return (
    <nav class="pager" aria-label="Pages">
      {!isFirst && <a class="button" href={hrefWith({ cursor: undefined })}>First page</a>}
      {page.has_more && (
        <a class="button" href={hrefWith({ cursor: page.next_cursor })}>
          Next page<Icon name="right" />
        </a>
      )}
    </nav>
  );
}
