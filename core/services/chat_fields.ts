// The fields of a notification that Slack and Discord show. Each ignores the other's.

import type { JsonObject } from "../base/json.ts";

const MAX_SLACK_BLOCK_CHARS = 3000;
const MAX_DISCORD_CHARS = 2000;
const DISCORD_SUPPRESS_EMBEDS = 4;
const ZERO_WIDTH_SPACE = "\u200b";

/** `text` may be anyone's, and is shown as it is. `link` is ours. */
export function chatFields(text: string, link: { url: string; label: string }): JsonObject {
  const forSlack = fit(text, MAX_SLACK_BLOCK_CHARS, asSlackText);
  const forDiscord = (part: string) => `${asCodeBlock(part)}\n${link.label}: <${link.url}>`;
  return {
    text: `${forSlack}\n${link.url}`,
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [
      { type: "section", text: { type: "plain_text", text: forSlack, emoji: false } },
      { type: "section", text: { type: "mrkdwn", text: `<${link.url}|${link.label}>` } },
    ],
    content: fit(text, MAX_DISCORD_CHARS, forDiscord),
    allowed_mentions: { parse: [] },
    flags: DISCORD_SUPPRESS_EMBEDS,
  };
}

/**
 * In Slack, `<!channel>` pings everyone and `<url|label>` disguises a link. Other chats that take
 * Slack's format ping at a bare `@channel`.
 */
function asSlackText(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")
    .replace(/@(?=(all|channel|everyone|here)\b)/gi, `@${ZERO_WIDTH_SPACE}`);
}

/** Discord reads no markup inside a code block, and has no escape for the backticks that end one. */
function asCodeBlock(text: string): string {
  return ["```", text.replace(/`(?=`)/g, `\`${ZERO_WIDTH_SPACE}`), "```"].join("\n");
}

/** As much of the text as is within the limit once it is escaped. */
function fit(text: string, maxChars: number, escape: (text: string) => string): string {
  for (let chars = maxChars;; chars = Math.floor(chars * 0.9)) {
    const escaped = escape(shorten(text, chars));
    if (escaped.length <= maxChars || chars < 10) return escaped;
  }
}

/** Keeps both ends: an error names its step first and its reason last. */
export function shorten(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  const half = Math.floor(maxChars / 2);
  return `${text.slice(0, half)}…${text.slice(1 - half)}`.toWellFormed();
}
