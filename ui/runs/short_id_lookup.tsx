import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { SummaryPage } from "../../protocol/replies/console.ts";
import { get, project } from "../api/client.ts";
import { useResource } from "../api/resource.ts";
import { Loaded, Skeleton } from "../parts/states.tsx";
import { href, pageLocation, replace } from "../shell/router.ts";

/** Opens the one run that a list shows by this id. With none or several, it shows the search. */
export function ShortIdLookup({ shortId }: { shortId: string }): JSX.Element {
  const query = { project: project.value, short_id: shortId, limit: 2 };
  const found = useResource(() => get<SummaryPage>("/v1/api/run-summaries", query), [shortId]);
  const runs = found.data.value?.runs;
  useEffect(() => {
    if (runs?.length === 1) replace(href(["runs", runs[0]!.run_id], pageLocation.value.params));
    else if (runs) replace(href(["runs"], { q: shortId }));
  }, [runs]);
  return <Loaded from={found}>{() => <Skeleton />}</Loaded>;
}
