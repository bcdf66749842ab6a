// All that differs between the senders of webhooks: how each signs, and what its deliveries hold.

import { createHmac } from "node:crypto";
import { RaylineError } from "../errors.ts";
import { follow } from "../expressions/path.ts";
import { isSameSecret } from "../ids.ts";
import { isJsonObject, type Json, textOf } from "../json.ts";
import { challengeResponse, standardSignature } from "./standard.ts";
import type { Content, Webhook } from "./webhook.ts";

/** How far a signed time may be from ours, as in Slack's and Standard Webhooks' own libraries. */
const TOLERANCE_SECONDS = 5 * 60;
const DELIVERY_ID_HEADER = /^x-([a-z]+-)?delivery(-id)?$/;

/** A request as it came, with its headers' names in lower case. */
export interface Posted {
  headers: Record<string, string | undefined>;
  bytes: Uint8Array;
}

/** A 200 in the shape that a sender needs. */
export interface SenderReply {
  text?: string;
  headers?: Record<string, string>;
}

interface Sender {
  /** Answers an unsigned check that the address is alive. Nothing of that is stored. */
  answerProbe?(posted: Posted, secret: string): SenderReply | undefined;
  /** Throws unless one who has the secret sent it. */
  verify(posted: Posted, secret: string, nowMs: number): void;
  /** What its repeats share. Only what `verify` vouches for may go into it. */
  identityOf(content: Content): string | undefined;
  /** The sender's word for what happened. */
  typeOf(content: Content): string;
  /** The person whose act it reports. */
  userOf?(content: Content): string;
  /** The type that only tests the connection, which no rule acts on. */
  handshake?: string;
  /** Whether a bot caused it. That may be a run's own reply, which must not start another run. */
  isFromBot?(content: Content): boolean;
  withoutSecrets?(body: Json): Json;
  /** For a sender that cannot take our usual reply. */
  replyTo?(content: Content): SenderReply;
}

export const SENDERS: Record<Webhook["verify"], Sender> = {
  github: {
    verify(posted, secret) {
      const expected = createHmac("sha256", secret).update(posted.bytes).digest("hex");
      checkSignature([headerOf(posted, "x-hub-signature-256")], `sha256=${expected}`);
    },
    // X-GitHub-Delivery is not signed, so a copy could be sent again under a new one.
    identityOf: ({ body }) => JSON.stringify(body),
    typeOf: ({ headers, body }) =>
      [headers["x-github-event"], textAt(body, "action")].filter(Boolean).join("."),
    userOf: ({ body }) => textAt(body, "sender.login"),
    handshake: "ping",
  },

  standard: {
    answerProbe({ headers: { "webhook-challenge": challenge } }, secret) {
      if (!challenge) return undefined;
      return { headers: { "webhook-challenge-response": challengeResponse(secret, challenge) } };
    },
    verify(posted, secret, nowMs) {
      const timestamp = timestampOf(posted, "webhook-timestamp", nowMs);
      // While it rotates its secret, a sender signs with both.
      checkSignature(
        headerOf(posted, "webhook-signature").split(" "),
        standardSignature(secret, headerOf(posted, "webhook-id"), timestamp, posted.bytes),
      );
    },
    identityOf: ({ headers }) => headers["webhook-id"],
    typeOf: ({ body }) => textAt(body, "type"),
  },

  slack: {
    answerProbe: ({ bytes }) => /(^|&)ssl_check=1(&|$)/.test(shortForm(bytes)) ? {} : undefined,
    verify(posted, secret, nowMs) {
      const timestamp = timestampOf(posted, "x-slack-request-timestamp", nowMs);
      const hmac = createHmac("sha256", secret).update(`v0:${timestamp}:`).update(posted.bytes);
      checkSignature([headerOf(posted, "x-slack-signature")], `v0=${hmac.digest("hex")}`);
    },
    // A command or a click has no event_id, but its trigger_id makes its body unique.
    identityOf: ({ body }) => textAt(body, "event_id") || JSON.stringify(body),
    typeOf: ({ body }) => textAt(body, "event.type", "type", "command"),
    userOf: ({ body }) => textAt(body, "event.user.id", "event.user", "user.id", "user_id"),
    handshake: "url_verification",
    isFromBot({ body }) {
      const botIds = ["event.bot_id", "event.message.bot_id", "event.previous_message.bot_id"];
      // A reaction has no bot_id, but the delivery says which user the app's own bot is.
      const { is_bot: isBot, user_id: appUser } = Object(follow(body, ["authorizations", 0]));
      return textAt(body, ...botIds) !== "" ||
        (isBot === true && appUser === textAt(body, "event.user"));
    },
    // `token` is the app's older kind of secret.
    withoutSecrets: (body) => isJsonObject(body) ? { ...body, token: undefined } : body,
    // Slack would show any other text to the user who typed a command.
    replyTo: ({ body }) => ({ text: textAt(body, "challenge") }),
  },

  token: {
    verify({ headers }, secret) {
      const token = headers["x-gitlab-token"] ??
        /^Bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1];
      if (!token) throw refusal("It has no token", "Send it as Authorization: Bearer TOKEN");
      if (!isSameSecret(token, secret)) throw refusal("Its token is not this webhook's secret");
    },
    // Whoever can send a copy under a new id has the secret itself, so any id is believed.
    identityOf: ({ headers }) =>
      headers["idempotency-key"] || headers["webhook-id"] ||
      Object.entries(headers).find(([name]) => DELIVERY_ID_HEADER.test(name))?.[1] || undefined,
    typeOf: ({ body }) => textAt(body, "type", "object_kind"),
  },
};

/** The first of these dotted paths that has a value. */
function textAt(body: Json, ...paths: string[]): string {
  return paths.map((path) => textOf(follow(body, path.split(".")))).find(Boolean) ?? "";
}

/** The text of a body that is a short form, or else nothing. */
function shortForm(bytes: Uint8Array): string {
  const text = bytes.length < 256 ? new TextDecoder().decode(bytes) : "";
  return /^\w+=/.test(text) ? text : "";
}

function headerOf({ headers }: Posted, name: string): string {
  const value = headers[name];
  if (value) return value;
  throw refusal(
    `It has no ${name} header`,
    "Give the sender the secret, and check verify in the config",
  );
}

function timestampOf(posted: Posted, header: string, nowMs: number): string {
  const timestamp = headerOf(posted, header);
  const offSeconds = Math.abs(Math.floor(nowMs / 1000) - Number(timestamp));
  if (/^\d+$/.test(timestamp) && offSeconds <= TOLERANCE_SECONDS) return timestamp;
  throw refusal(
    `Its ${header} is not within ${TOLERANCE_SECONDS / 60} minutes of now`,
    "Check both machines' clocks",
  );
}

function checkSignature(sent: string[], expected: string): void {
  if (sent.some((signature) => isSameSecret(signature, expected))) return;
  throw refusal("Its signature is wrong", "Check that the sender has this webhook's secret");
}

function refusal(message: string, hint?: string): RaylineError {
  return new RaylineError({ code: "unauthorized", message, hint });
}
