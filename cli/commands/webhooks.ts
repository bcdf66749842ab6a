import { describeOutcome, describeRule } from "../../protocol/delivery_text.ts";
import { DeliveryStatus } from "../../protocol/fields.ts";
import type {
  Delivery,
  DeliveryDetail,
  DeliveryPage,
  Webhook,
} from "../../protocol/replies/mod.ts";
import { defineCommand, nameOf } from "../command.ts";
import { numberFlag, switchFlag, textFlag, usageError } from "../flags.ts";
import { table } from "../terminal/output.ts";
import { report } from "../terminal/report.ts";
import { oneOf, Positive } from "../values.ts";
import { type Remote, remoteCommand } from "./runs/connect.ts";

const pathOf = (id: string | number): string => `/deliveries/${encodeURIComponent(id)}`;

const listCommand = remoteCommand({
  usage: "list",
  summary: "list the webhooks and their rules",
  flags: {},
  async run(remote) {
    const query = { project: remote.project };
    const webhooks = await remote.call<Webhook[]>("GET", "/webhooks", { query });
    const rows = webhooks.flatMap(({ path, verify, rules, refused }) => [
      ...rules.map((rule) => [path, verify, describeRule(rule)]),
      ...refused ? [["", "", `Refused ${refused.count}. The last: ${refused.last_reason}`]] : [],
    ]);
    report(
      webhooks,
      () =>
        rows.length > 0
          ? table([["PATH", "VERIFY", "RULE"], ...rows])
          : "No webhooks. Add a [[webhook]] to .raymond/config.toml",
    );
  },
});

const deliveriesCommand = remoteCommand({
  usage: "deliveries",
  summary: "list recent deliveries and what became of each",
  flags: {
    webhook: textFlag("NAME", "only this webhook's"),
    status: textFlag("STATUS", DeliveryStatus.options.join(", "), oneOf(DeliveryStatus.options)),
    limit: numberFlag("N", "how many (default: 50, at most 200)", Positive),
  },
  async run(remote, _, { webhook, status, limit }) {
    const query = { project: remote.project, webhook, status, limit };
    const reply = await remote.call<DeliveryPage>("GET", "/deliveries", { query });
    report(reply, () => listing(reply.deliveries));
  },
});

const showCommand = remoteCommand({
  usage: "show <delivery>",
  summary: "print a delivery, with its headers and body",
  flags: {},
  async run(remote, [id = ""]) {
    const detail = await remote.call<DeliveryDetail>("GET", pathOf(id));
    const { headers, body } = detail;
    report(
      detail,
      () => `${listing([detail])}\n\n${JSON.stringify({ headers, body }, null, 2)}`,
    );
  },
});

const retryCommand = remoteCommand({
  usage: "retry [delivery]",
  summary: "put a failed or ignored delivery through the rules again; exits 1 if it fails",
  flags: { failed: switchFlag("every delivery that has failed, oldest first") },
  async run(remote, [given], { failed = false }) {
    if (failed === (given !== undefined)) {
      throw usageError("ray webhooks retry needs a delivery's number, or else --failed");
    }
    const deliveries: Delivery[] = [];
    for (const id of given === undefined ? await failedIds(remote) : [given]) {
      deliveries.push(await remote.call<Delivery>("POST", `${pathOf(id)}/retry`));
    }
    report({ deliveries }, () => listing(deliveries));
    return deliveries.some(({ status }) => status === "failed") ? 1 : 0;
  },
});

async function failedIds(remote: Remote): Promise<number[]> {
  const ids: number[] = [];
  let cursor: string | undefined;
  do {
    const query = { project: remote.project, status: "failed", limit: 200, cursor };
    const { deliveries, page } = await remote.call<DeliveryPage>("GET", "/deliveries", { query });
    ids.push(...deliveries.map(({ delivery_id }) => delivery_id));
    cursor = page.next_cursor;
  } while (cursor);
  return ids.reverse();
}

function listing(deliveries: Delivery[]): string {
  if (deliveries.length === 0) return "No deliveries found.";
  const rows = deliveries.map((one) => [
    String(one.delivery_id),
    one.received_at,
    one.webhook,
    one.type ?? "",
    one.status,
    one.actions.flatMap(({ run_id }) => run_id ?? []).join(","),
    describeOutcome(one),
  ]);
  return table([["ID", "RECEIVED", "WEBHOOK", "TYPE", "STATUS", "RUN", "OUTCOME"], ...rows]);
}

const subcommands = [listCommand, deliveriesCommand, showCommand, retryCommand];

export const webhooksCommand = defineCommand({
  usage: "webhooks",
  summary: "see what was delivered to a daemon's webhooks, and retry what failed",
  flags: {},
  subcommands,
  invoke() {
    throw usageError(`ray webhooks needs one of ${subcommands.map(nameOf).join(", ")}`);
  },
});
