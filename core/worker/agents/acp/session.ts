// The requests that open an agent's session and set it up for a turn.

import type { ClientContext, ListSessionsResponse } from "@agentclientprotocol/sdk/unstable";
import type { Turn } from "../backend.ts";
import { Initialized, SessionState } from "./messages.ts";
import { causeOf, isAuthRequired, Refusal } from "./outcome.ts";

const PROTOCOL_VERSION = 1;
const MAX_CHOICES_SHOWN = 20;
const MAX_SESSION_PAGES = 100;

export async function initialize(agent: ClientContext): Promise<Initialized> {
  const initialized = Initialized.parse(
    await agent.request("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      // Without notices, Codex puts its warnings in the model's answer.
      clientCapabilities: { session: { notices: {} } },
    }),
  );
  const { protocolVersion: version } = initialized;
  if (version === PROTOCOL_VERSION) return initialized;
  throw new Refusal(
    `speaks version ${JSON.stringify(version ?? null).slice(0, 40)} of the Agent Client ` +
      `Protocol, and ray speaks version ${PROTOCOL_VERSION}. Install a release of it that does too`,
  );
}

export async function openSession(
  agent: ClientContext,
  { agentCapabilities }: Initialized,
  { history, cwd }: Turn,
): Promise<SessionState & { sessionId: string }> {
  const { resume, fork, list } = agentCapabilities?.sessionCapabilities ?? {};
  const lacking = (ability: string, method: string, fix: string) =>
    new Refusal(`cannot ${ability}: it does not offer ${method}. ${fix}, or use another backend`);

  async function open(method: string, from?: string) {
    const answer = await agent.request(method, { sessionId: from, cwd, mcpServers: [] })
      .catch((error: unknown) => {
        const cause = causeOf(error);
        if (from === undefined || cause === undefined || isAuthRequired(error)) throw error;
        throw new Refusal(
          `cannot open conversation ${from}: ${cause}. Only the agent keeps it, so bring the ` +
            `agent's own files back, or resume or retry with --fresh to go on without it`,
        );
      });
    const state = SessionState.parse(answer);
    const sessionId = history.kind === "continue" ? from : state.sessionId;
    if (sessionId) return { ...state, sessionId };
    throw new Refusal(`answered ${method} with no session's id. Install another release of it`);
  }

  switch (history.kind) {
    case "fresh":
      return await open("session/new");
    case "continue":
      if (!resume && !agentCapabilities?.loadSession) {
        const fix = "Go from state to state with <reset>";
        throw lacking("continue a conversation", "session/resume or session/load", fix);
      }
      return await open(resume ? "session/resume" : "session/load", history.conversation.id);
    case "branch":
      if (!fork) {
        throw lacking("branch a conversation", "session/fork", "Use <function> for <call>");
      }
      return await open("session/fork", history.conversation.id);
    case "branch_latest": {
      if (!fork || !list) {
        const method = fork ? "session/list" : "session/fork";
        throw lacking("take over the latest conversation", method, "Drop --continue-session");
      }
      const latestId = await latestSessionId(agent, cwd);
      return await open(latestId ? "session/fork" : "session/new", latestId);
    }
  }
}

/** The list comes in pages, in no promised order, and its times may be of any zone. */
async function latestSessionId(agent: ClientContext, cwd: string): Promise<string | undefined> {
  let latest: { sessionId: string; atMs: number } | undefined;
  let cursor: string | null | undefined;
  for (let pages = 0; pages < MAX_SESSION_PAGES; pages++) {
    const page: ListSessionsResponse = await agent.request("session/list", { cwd, cursor });
    for (const { sessionId, updatedAt } of page.sessions) {
      const atMs = Date.parse(updatedAt ?? "") || 0;
      if (!latest || atMs > latest.atMs) latest = { sessionId, atMs };
    }
    cursor = page.nextCursor;
    if (!cursor) break;
  }
  return latest?.sessionId;
}

/** The protocol's category for each setting. The model comes first, since it decides the efforts. */
const CATEGORIES = { model: "model", effort: "thought_level", mode: "mode" };

/** Returns the model that the session will use, if the agent says. */
export async function configure(
  agent: ClientContext,
  { sessionId, modes, configOptions = [] }: SessionState & { sessionId: string },
  wanted: Partial<Record<keyof typeof CATEGORIES, string>>,
): Promise<string | undefined> {
  const optionFor = (category: string) => configOptions.find((one) => one.category === category);
  for (const [setting, category] of Object.entries(CATEGORIES)) {
    const value = wanted[setting as keyof typeof CATEGORIES];
    const option = optionFor(category);
    if (!value || option?.currentValue === value) continue;
    const request = option
      ? agent.request("session/set_config_option", { sessionId, configId: option.id, value })
      : setting === "mode" && modes &&
        agent.request("session/set_mode", { sessionId, modeId: value });
    if (!request) {
      throw new Refusal(`offers no choice of ${setting}, so it cannot take "${value}". Remove it`);
    }
    const answer = await request.catch((error: unknown) => {
      if (causeOf(error) === undefined) throw error;
      const choices = option?.options?.flatMap((one) => one.options ?? one)
        .slice(0, MAX_CHOICES_SHOWN).map((choice) => choice.value).join(", ");
      const fix = choices ? `Choose one that it offers, such as ${choices}` : "Choose another";
      throw new Refusal(`has no ${setting} "${value}". ${fix}`);
    });
    configOptions = SessionState.parse(answer).configOptions ?? configOptions;
  }
  return optionFor("model")?.currentValue ?? wanted.model;
}
