// Deliveries as each sender makes them, signed or checked by the sender's own library.

import { createHmac } from "node:crypto";
import githubEvents from "@octokit/webhooks-examples" with { type: "json" };
import { sign } from "@octokit/webhooks-methods";
import { verifySlackRequest } from "@slack/bolt/dist/receivers/verify-request.js";
import { Webhook } from "standardwebhooks";

export const SECRET = `whsec_${btoa("a secret that every sender can use")}`;

const FORM = { "content-type": "application/x-www-form-urlencoded" };

export function githubExample(event, action) {
  return githubEvents.find(({ name }) => name === event).examples
    .find((example) => example.action === action);
}

export function openedIssue(number, title = `Issue ${number}`) {
  const example = githubExample("issues", "opened");
  return { ...example, issue: { ...example.issue, number, title } };
}

export async function fromGithub(event, payload, { isForm, secret = SECRET } = {}) {
  const json = JSON.stringify(payload);
  const body = isForm ? String(new URLSearchParams({ payload: json })) : json;
  return [body, {
    ...isForm && FORM,
    "x-github-event": event,
    "x-github-delivery": crypto.randomUUID(),
    "x-hub-signature-256": await sign(secret, body),
  }];
}

export function fromStandard(id, payload, atMs, secrets = [SECRET]) {
  const body = JSON.stringify(payload);
  const signatures = secrets.map((secret) => new Webhook(secret).sign(id, new Date(atMs), body));
  return [body, {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(atMs / 1000)),
    "webhook-signature": signatures.join(" "),
  }];
}

/** Slack's library only verifies, so it is asked to confirm each signature. */
export function fromSlack(payload, atMs) {
  const isForm = payload instanceof URLSearchParams;
  const body = isForm ? String(payload) : JSON.stringify(payload);
  const seconds = Math.floor(atMs / 1000);
  const hmac = createHmac("sha256", SECRET).update(`v0:${seconds}:${body}`);
  const headers = {
    ...isForm && FORM,
    "x-slack-request-timestamp": seconds,
    "x-slack-signature": `v0=${hmac.digest("hex")}`,
  };
  verifySlackRequest({ signingSecret: SECRET, body, headers, nowMilliseconds: atMs });
  return [body, headers];
}
