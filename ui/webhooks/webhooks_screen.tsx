import type { JSX } from "preact";
import { describeAction, describeOutcome, describeRule } from "../../protocol/delivery_text.ts";
import type {
  Delivery,
  DeliveryDetail,
  DeliveryPage,
  Webhook,
} from "../../protocol/replies/mod.ts";
import { useAction } from "../api/action.ts";
import { ENDPOINT, get, path, post, project } from "../api/client.ts";
import { useLive } from "../api/live.ts";
import { type Resource, useResource } from "../api/resource.ts";
import { CopyButton } from "../parts/buttons.tsx";
import { Facts, Section, ValueSection } from "../parts/facts.tsx";
import { FieldError, whyCannotSend } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { Filter, Pager } from "../parts/list_controls.tsx";
import { EmptyState, Loaded, NoMatches } from "../parts/states.tsx";
import { labelFor, Status } from "../parts/status.tsx";
import { When } from "../parts/time.tsx";
import { href, pageLocation } from "../shell/router.ts";
import { withPageAdvice } from "../text/advice.ts";
import { plural } from "../text/format.ts";
import { plain } from "../text/plain.ts";

const STATUSES = ["pending", "acted", "ignored", "failed"] as const;

function useLiveResource<Data>(load: () => Promise<Data>, inputs: unknown[]): Resource<Data> {
  const resource = useResource(load, inputs);
  useLive("deliveries", resource.refresh);
  useLive("deleted", resource.refresh);
  return resource;
}

export function WebhooksScreen(): JSX.Element {
  const { params } = pageLocation.value;
  const webhooks = useLiveResource(
    () => get<Webhook[]>("/v1/api/webhooks", { project: project.value }),
    [],
  );
  const list = useLiveResource(
    () => get<DeliveryPage>("/v1/api/deliveries", { ...params, project: project.value }),
    [JSON.stringify(params)],
  );
  const names = webhooks.data.value?.map(({ name }) => [name, name] as const) ?? [];
  const statuses = STATUSES.map((status) => [status, labelFor(status)] as const);
  return (
    <div class="screen">
      <div class="toolbar">
        <h1>Webhooks</h1>
        <div class="chips push">
          <Filter label="Webhook" param="webhook" options={[["", "Webhook"], ...names]} />
          <Filter label="Status" param="status" options={[["", "Status"], ...statuses]} />
        </div>
      </div>
      <div class="scroller">
        <ul class="webhooks stack">
          {webhooks.data.value?.map((webhook) => <Address key={webhook.name} webhook={webhook} />)}
        </ul>
        <Loaded from={list} rows={12}>
          {({ deliveries, page }) =>
            deliveries.length > 0
              ? (
                <>
                  <DeliveryTable deliveries={deliveries} />
                  <Pager page={page} />
                </>
              )
              : Object.keys(params).length > 0
              ? <NoMatches what="deliveries" />
              : (
                <EmptyState icon="webhooks" title="No deliveries yet">
                  <p>
                    {names.length > 0
                      ? "Give the sender an address above, and its secret."
                      : "Add a [[webhook]] to .raymond/config.toml, and restart the daemon."}
                  </p>
                </EmptyState>
              )}
        </Loaded>
      </div>
    </div>
  );
}

function Address({ webhook: { path, verify, rules, refused } }: { webhook: Webhook }): JSX.Element {
  return (
    <li>
      <div class="row">
        <b class="mono clip">{ENDPOINT + path}</b>
        <span class="tag">{verify}</span>
        <CopyButton text={ENDPOINT + path} label={`Copy the address of ${path}`} />
      </div>
      {rules.map((rule, index) => <p key={index} class="muted">{plain(describeRule(rule))}</p>)}
      {refused && (
        <p class="notice amber">
          <Icon name="warning" />
          <span>
            {plural(refused.count, "request")} refused, the last <When at={refused.last_at} />.{" "}
            {plain(refused.last_reason)}.
          </span>
        </p>
      )}
    </li>
  );
}

function DeliveryTable({ deliveries }: { deliveries: Delivery[] }): JSX.Element {
  return (
    <table class="grid">
      <thead>
        <tr>
          <th class="cell-status">Status</th>
          <th class="cell-name">Delivery</th>
          <th>Outcome</th>
          <th class="cell-figure">Sent</th>
          <th class="cell-when">Received</th>
        </tr>
      </thead>
      <tbody>
        {deliveries.map((one) => (
          <tr key={one.delivery_id}>
            <td class="cell-status">
              <Status of={one.status} />
            </td>
            <td class="cell-name">
              <a class="row-link row" href={href(["webhooks", String(one.delivery_id)])} data-walk>
                <span class="clip">{nameOf(one)}</span>
                <span class="mono muted">{one.delivery_id}</span>
              </a>
            </td>
            <td class="cell-text">{plain(withPageAdvice(describeOutcome(one)))}</td>
            <td class="cell-figure">{one.repeats > 0 && plural(one.repeats + 1, "time")}</td>
            <td class="cell-when">
              <When at={one.received_at} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function nameOf({ webhook, type = "" }: Delivery): string {
  return plain(`${webhook} ${type}`);
}

export function DeliveryScreen({ id }: { id: string }): JSX.Element {
  const detail = useLiveResource(() => get<DeliveryDetail>(path`/v1/api/deliveries/${id}`), [id]);
  return (
    <div class="scroller">
      <div class="page stack loose">
        <a class="row muted to-webhooks" href={href(["webhooks"])}>
          <Icon name="left" />Webhooks
        </a>
        <Loaded from={detail}>{(delivery) => <Detail delivery={delivery} />}</Loaded>
      </div>
    </div>
  );
}

function Detail({ delivery }: { delivery: DeliveryDetail }): JSX.Element {
  const { delivery_id: id, status, reason, actions, repeats } = delivery;
  const retry = useAction(() => post(path`/v1/api/deliveries/${id}/retry`));
  const disabledReason = whyCannotSend("execute");
  return (
    <>
      <div class="row">
        <Status of={status} />
        <h1 class="clip">{nameOf(delivery)}</h1>
        {reason && (
          <button
            type="button"
            class="button push"
            disabled={retry.isBusy || !!disabledReason}
            title={disabledReason}
            onClick={() => retry.run()}
          >
            <Icon name="retry" />Retry
          </button>
        )}
      </div>
      <FieldError error={retry.error} />
      <Facts
        inline
        of={{
          Delivery: id,
          Received: <When at={delivery.received_at} />,
          Sent: repeats > 0 && plural(repeats + 1, "time"),
          User: plain(delivery.user_id ?? ""),
        }}
      />
      <Section title="Outcome">
        {actions.map((action, index) => (
          <p key={index}>
            {action.run_id
              ? <a href={href(["runs", action.run_id])}>{plain(describeAction(action))}</a>
              : plain(describeAction(action))}
          </p>
        ))}
        {reason && (
          <p class={status === "failed" ? "notice red verbatim" : "muted"}>
            {plain(withPageAdvice(reason))}
          </p>
        )}
        {status === "pending" && <p class="muted">It is stored, and waits for its turn.</p>}
      </Section>
      <ValueSection title="Body" value={delivery.body} />
      <ValueSection title="Headers" value={delivery.headers} />
    </>
  );
}
