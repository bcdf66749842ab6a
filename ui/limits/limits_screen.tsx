import type { JSX } from "preact";
import { describeScope, describeUse, NO_LIMITS } from "../../protocol/limit_text.ts";
import type { Limit, LimitUse } from "../../protocol/replies/limits.ts";
import { get, project } from "../api/client.ts";
import { useLive } from "../api/live.ts";
import { useResource } from "../api/resource.ts";
import { useThrottled } from "../api/throttle.ts";
import { EmptyState, Loaded } from "../parts/states.tsx";
import { When } from "../parts/time.tsx";
import { href } from "../shell/router.ts";
import { count, shortId } from "../text/format.ts";
import { plain } from "../text/plain.ts";

const NEARLY_FULL = 0.8;

export function LimitsScreen(): JSX.Element {
  const limits = useResource(() => get<Limit[]>("/v1/api/limits", { project: project.value }), []);
  useLive("runs", useThrottled(limits.refresh));
  return (
    <div class="screen">
      <div class="toolbar">
        <h1>Limits</h1>
      </div>
      <div class="scroller">
        <Loaded from={limits}>
          {(all) =>
            all.length > 0
              ? <div class="limits">{all.map((one) => <Card key={one.name} limit={one} />)}</div>
              : (
                <EmptyState icon="limits" title="No limits">
                  <p>{NO_LIMITS}</p>
                </EmptyState>
              )}
        </Loaded>
      </div>
    </div>
  );
}

function Card({ limit }: { limit: Limit }): JSX.Element {
  const { name, uses, queue, queued, resets_at: resetsAt } = limit;
  return (
    <section aria-label={name}>
      <h2>{name}</h2>
      <p class="muted">
        {plain(describeScope(limit))}
        {resetsAt && (
          <>
            {" · "}resets <When at={resetsAt} />
          </>
        )}
      </p>
      {uses.length === 0 && <p>Not in use</p>}
      {uses.map((use) => (
        <LimitMeter
          key={`${use.kind} ${use.per_value}`}
          limit={limit}
          use={use}
        />
      ))}
      {queue.length > 0 && (
        <ol aria-label={`Queued for ${name}`}>
          {queue.map(({ run_id: id, definition_id: workflow, title, step_key: stepKey }) => (
            <li key={`${id} ${stepKey}`}>
              <a class="row" href={href(["runs", id])}>
                <span class="clip">{plain(title ?? workflow)}</span>
                {stepKey && <span class="mono clip">{plain(stepKey)}</span>}
                <span class="mono muted push">{shortId(id)}</span>
              </a>
            </li>
          ))}
        </ol>
      )}
      {queue.length > 0 && queued > queue.length && (
        <p class="muted">and {count(queued - queue.length)} more</p>
      )}
    </section>
  );
}

export function LimitMeter({ limit, use }: { limit: Limit; use: LimitUse }): JSX.Element {
  const { used, max, queued, per_value: value } = use;
  const text = describeUse(limit, use);
  return (
    <div>
      <p class="row">
        {value !== undefined && <b class="clip">{plain(value) || "No value"}</b>}
        <span>{text}</span>
        {queued > 0 && <span class="tag push">{count(queued)} queued</span>}
      </p>
      <progress
        class={used >= max * NEARLY_FULL ? "amber" : "grey"}
        aria-label={text}
        value={used}
        max={max}
      />
    </div>
  );
}
