import type { AskPage, InboxAsk } from "../../protocol/replies/asks.ts";
import { numberFlag, switchFlag } from "../flags.ts";
import { report } from "../terminal/report.ts";
import { Positive } from "../values.ts";
import { remoteCommand } from "./runs/connect.ts";
import { describeAsk } from "./runs/asks.ts";

export const inboxCommand = remoteCommand({
  usage: "inbox",
  summary: "list a daemon's open asks, nearest deadline first, each with how to answer it",
  flags: {
    "for-me": switchFlag("leave out those that only others may answer"),
    "limit": numberFlag("N", "how many (default: 50)", Positive),
  },
  async run(remote, _, { "for-me": forMe, limit = 50 }) {
    const asks: InboxAsk[] = [];
    let last: AskPage | undefined;
    do {
      const page = { limit: limit - asks.length, cursor: last?.page.next_cursor };
      const query = { ...page, project: remote.project, for_me: forMe ? "true" : undefined };
      last = await remote.call<AskPage>("GET", "/asks", { query });
      asks.push(...last.asks);
    } while (last.page.next_cursor && asks.length < limit);
    const more = last.page.has_more ? [`And ${last.total - asks.length} more. Raise --limit`] : [];
    report(
      { ...last, asks },
      () =>
        [...asks.map((ask) => describeAsk(remote, ask)), ...more].join("\n\n") || "No open asks.",
    );
  },
});
