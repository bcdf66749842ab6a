import type { Connection } from "../http/connection.ts";
import type { Replies } from "../types/replies.ts";
import type { Page } from "../types/runs.ts";

/** An open ask. `prompt` is its question. */
export type Ask = Replies["InboxAsk"];

/** The answer that an ask got, or that it timed out. */
export type AskOutcome = Replies["Resolved"];

export interface AnswerOptions {
  /** One of the ask's choices. `response` is then a comment. */
  choice?: string;
  response?: string;
  /** For an ask with a schema. */
  value?: unknown;
}

/** The questions that runs of every form have for people. */
export class Asks {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** One page of the project's open asks, nearest deadline first. `forMe` leaves out those for others. */
  list(
    options: { limit?: number; cursor?: string; forMe?: boolean } = {},
  ): Promise<{ asks: Ask[]; total: number; page: Page }> {
    const { project } = this.#connection;
    return this.#connection.call("GET", "/v1/api/asks", { query: { project, ...options } });
  }

  /** It is a 404 once the ask has closed. */
  get(runId: string, askId: string): Promise<Ask> {
    return this.#connection.call("GET", pathOf(runId, askId));
  }

  /** It is a 400 if the ask does not take this answer, and a 404 if it has closed. */
  async answer(runId: string, askId: string, answer: AnswerOptions): Promise<void> {
    await this.#connection.call("POST", pathOf(runId, askId), { body: answer, repeatable: false });
  }

  /** It is a 404 until the ask is answered or times out. */
  outcome(runId: string, askId: string): Promise<AskOutcome> {
    return this.#connection.call("GET", `${pathOf(runId, askId)}/outcome`);
  }
}

function pathOf(runId: string, askId: string): string {
  return `/v1/api/runs/${encodeURIComponent(runId)}/asks/${encodeURIComponent(askId)}`;
}
