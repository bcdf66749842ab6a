// One turn of an agent that speaks the Agent Client Protocol.
//
// Each turn is a process: initialize, open a session, prompt, close. The library sends the requests
// and matches their answers. The agent's updates go straight to the transcript, so that they keep
// their order and a slow observer slows the agent.

import type * as Acp from "@agentclientprotocol/sdk/unstable";
import type { Clock } from "../../../base/clock.ts";
import { explain } from "../../../base/errors.ts";
import type { JsonObject } from "../../../base/json.ts";
import type { Prices } from "../../../base/prices/prices.ts";
import { type SilenceWatch, watchSilence } from "../../processes/follow_process.ts";
import type { Slot } from "../../processes/process.ts";
import {
  type Backend,
  commandIdOf,
  type PersonMessage,
  type Turn,
  type TurnEvent,
  type TurnObserver,
  type TurnOutcome,
  type TurnResult,
} from "../backend.ts";
import { failureOf, unfinishedTurn } from "../failure.ts";
import { cliBackend, EXIT_GRACE_MS, followCli, type MessageReader } from "../follow_cli.ts";
import { JsonInput } from "../json_lines.ts";
import { type Initialized, PromptResponse, ToolCall } from "./messages.ts";
import { Meter } from "./meter.ts";
import { type AcpAgent, acpModelKey, AcpOptions } from "./options.ts";
import { outcomeOfError, outcomeOfExit, outcomeOfStop } from "./outcome.ts";
import { configure, initialize, openSession } from "./session.ts";
import { notice, Transcript } from "./transcript.ts";

/** A program that does not speak the protocol may wait for ever, whatever the state's timeout. */
export const INITIALIZE_TIMEOUT_MS = 60_000;
/** A model that keeps trying what is denied must not be prompted without end. */
const MAX_PROMPTS_AFTER_DENIAL = 10;
const AFTER_DENIAL = "That tool call was denied, so it did not run. Go on without it.";

export function createAcpBackend(agent: AcpAgent, clock: Clock, prices: Prices): Backend {
  const { runTurn } = cliBackend(agent.name, async (slot, turn, observer) => {
    const library = await import("@agentclientprotocol/sdk/unstable");
    return await new AcpTurn(agent, turn, observer, clock, prices).run(library, slot);
  });
  return { runTurn };
}

class AcpTurn {
  readonly #agent: AcpAgent;
  readonly #turn: Turn;
  readonly #observer: TurnObserver;
  readonly #clock: Clock;
  readonly #meter: Meter;
  readonly #transcript: Transcript;
  readonly #silence: SilenceWatch;
  readonly #stdin = new JsonInput();
  readonly #killer = new AbortController();
  readonly #alarms: (() => void)[] = [];

  #peer!: Acp.ClientContext;
  #initialized: Initialized | undefined;
  /** The first that is known stands, so that the agent's answer to a cancel does not replace it. */
  #outcome: TurnOutcome | undefined;
  #hasExited = false;
  #wasDenied = false;
  #openPermissions = 0;
  // A person's message is unsent, then perhaps queued in the agent, then in a request to the model.
  readonly #unsent: PersonMessage[] = [];
  readonly #queued: PersonMessage[] = [];
  #inRequest: PersonMessage[] = [];
  #steering = Promise.resolve();

  constructor(agent: AcpAgent, turn: Turn, observer: TurnObserver, clock: Clock, prices: Prices) {
    this.#agent = agent;
    this.#turn = turn;
    this.#observer = observer;
    this.#clock = clock;
    this.#meter = new Meter(turn.history, prices, agent.countsOnlyLastRequest);
    this.#transcript = new Transcript(turn, this.#meter);
    // We time the silence ourselves, so that a timeout cancels the prompt before it kills.
    this.#silence = watchSilence(clock, turn.idleTimeoutMs, () => this.#end({ kind: "timed_out" }));
  }

  async run(library: typeof Acp, slot: Slot): Promise<TurnResult> {
    const turn = this.#turn;
    const stdin = this.#stdin;
    let incoming!: ReadableStreamDefaultController<Acp.AnyMessage>;
    const connection = library.client({ name: "rayline" })
      .onRequest("session/request_permission", ({ params }) => this.#answerPermission(params))
      .connect({
        writable: new WritableStream({ write: (message) => stdin.send(message as JsonObject) }),
        readable: new ReadableStream({ start: (controller) => void (incoming = controller) }),
      });
    this.#peer = connection.agent;
    const reader: MessageReader = {
      meter: this.#meter,
      isComplete: false,
      read: (message) => this.#read(message),
      respond(messages) {
        for (const message of messages) {
          if (message.jsonrpc !== "2.0" || !("id" in message) || connection.signal.aborted) {
            continue;
          }
          incoming.enqueue(message as Acp.AnyMessage);
        }
      },
    };

    const stop = () => this.#end({ kind: "stopped" });
    turn.signal.addEventListener("abort", stop);
    if (turn.signal.aborted) stop();
    const talking = this.#talk();
    try {
      const spec = {
        ...turn,
        argv: this.#agent.command ?? AcpOptions.parse(turn.options).command ?? [],
        env: { ...turn.env, ...this.#agent.env?.(turn) },
        stdin: stdin.stream,
        idleTimeoutMs: 0,
        signal: this.#killer.signal,
      };
      const observe = (event: TurnEvent) => this.#observe(event);
      const ended = await followCli(this.#clock, slot, spec, reader, observe);
      this.#hasExited = true;
      // The library reads its last messages before it sees the end.
      if (!connection.signal.aborted) incoming.close();
      await talking;
      const outcome = this.#outcome ?? outcomeOfExit(this.#agent, ended, !!this.#initialized);
      const spending = await this.#meter.reading();
      if (spending.pricedAs) await this.#observer(unpricedNotice(this.#meter, spending.pricedAs));
      return { ...outcome, ...spending };
    } finally {
      turn.signal.removeEventListener("abort", stop);
      connection.close();
      this.#silence.cancel();
      for (const cancel of this.#alarms) cancel();
    }
  }

  #read(message: JsonObject): TurnEvent[] {
    if (message.jsonrpc !== "2.0") return [];
    void this.#silence.interrupt();
    const events = this.#transcript.read(message);
    const has = (kind: TurnEvent["kind"]) => events.some((event) => event.kind === kind);
    const arrived = has("text") || has("tool_call") ? this.#inRequest.splice(0) : [];
    if (has("tool_call")) this.#steerSoon();
    if (has("tool_result")) this.#inRequest.push(...this.#queued.splice(0));
    return [...arrived.map(delivered), ...events];
  }

  /** Never rejects. It ends by stopping the process, which may take seconds to exit by itself. */
  async #talk(): Promise<void> {
    const [agent, turn, peer] = [this.#agent, this.#turn, this.#peer];
    let sessionId: string | undefined;
    try {
      const cancelKill = this.#killAfter(INITIALIZE_TIMEOUT_MS);
      this.#initialized = await initialize(peer).finally(cancelKill);
      this.#meter.agentName = this.#initialized.agentInfo?.name ?? "";
      const session = await openSession(peer, this.#initialized, turn);
      ({ sessionId } = session);
      const mode = AcpOptions.parse(turn.options).mode ?? agent.mode?.(turn);
      this.#meter.model = await configure(peer, session, { ...turn, mode });
      const outcome = await this.#prompt(sessionId);
      this.#outcome ??= outcome;
    } catch (error) {
      this.#outcome ??= outcomeOfError(agent, error, acpModelKey(turn), this.#clock.nowMs()) ??
        (this.#hasExited ? undefined : failureOf(agent.title, explain(error)));
    }
    this.#transcript.sessionId = undefined;
    this.#killAfter(EXIT_GRACE_MS);
    // An agent that cannot be told to save its session is given the time to exit.
    const mayClose = this.#initialized?.agentCapabilities?.sessionCapabilities?.close;
    if (sessionId !== undefined && !mayClose) return this.#stdin.close();
    if (sessionId !== undefined) await peer.request("session/close", { sessionId }).catch(() => {});
    this.#killer.abort();
  }

  /** Prompts again while the model is owed something: a person's message, or word of a denial. */
  async #prompt(sessionId: string): Promise<TurnOutcome> {
    const [turn, transcript] = [this.#turn, this.#transcript];
    turn.onMessage?.((message) => {
      this.#unsent.push(message);
      this.#steerSoon();
    });
    const { name: backend } = this.#agent;
    let text = turn.prompt;
    for (let denials = 0; !this.#outcome;) {
      this.#inRequest = this.#unsent.splice(0);
      text = [text, ...this.#inRequest.map((message) => message.text)].filter(Boolean).join("\n\n");
      this.#wasDenied = false;
      transcript.beginPrompt(sessionId, text);
      const command = commandIdOf(turn.options);
      this.#meter.conversation = { id: sessionId, backend, ...command && { command } };
      const result = await this.#peer.request("session/prompt", {
        sessionId,
        prompt: promptOf(text),
      });
      const stopReason = PromptResponse.safeParse({ result }).data?.result.stopReason;
      await this.#steering;
      // Codex and OpenCode both end the prompt at a denial, and leave the rest to the person.
      const isCutOff = this.#wasDenied && !transcript.hasReplied;
      if (!isCutOff && stopReason !== "end_turn") return outcomeOfStop(this.#agent, stopReason);
      const sent = [...this.#inRequest.splice(0), ...this.#queued.splice(0)];
      if (isCutOff) this.#unsent.unshift(...sent);
      else for (const message of sent) await this.#observer(delivered(message));
      if (isCutOff && ++denials > MAX_PROMPTS_AFTER_DENIAL) {
        const reason =
          `a denied tool call ended more than ${MAX_PROMPTS_AFTER_DENIAL} of its prompts`;
        return unfinishedTurn(this.#agent.title, reason);
      }
      if (!isCutOff && this.#unsent.length === 0) break;
      if (await this.#isOverBudget()) {
        if (isCutOff) return { kind: "out_of_budget" };
        break;
      }
      text = isCutOff ? AFTER_DENIAL : "";
    }
    return { kind: "answered", text: transcript.answer.text };
  }

  /** A message that the agent does not take goes in the next prompt. */
  #steerSoon(): void {
    this.#steering = this.#steering.then(() => this.#steer()).catch(() => {});
  }

  /** Gives the running prompt the oldest message, if the agent can take one. */
  async #steer(): Promise<void> {
    const { sessionId } = this.#transcript;
    const [message] = this.#unsent;
    if (!message || !sessionId || !this.#initialized?._meta?.steering?.supported) return;
    // Codex drops a request that is in flight, and never reports what it cost.
    if (this.#transcript.hasNoOpenCall) return;
    // A denial ends the prompt, and would lose the message with it.
    if (this.#openPermissions > 0 || this.#wasDenied) return;
    const { outcome } = await this.#peer.request<{ outcome?: string }>("_session/steering", {
      sessionId,
      prompt: promptOf(message.text),
      _meta: { steering: { idleBehavior: "promptRequired" } },
    });
    if (outcome !== "injected") return;
    this.#queued.push(...this.#unsent.splice(0, 1));
    await this.#steer();
  }

  async #answerPermission(
    { toolCall, options }: Acp.RequestPermissionRequest,
  ): Promise<Acp.RequestPermissionResponse> {
    const { skipPermissions, askPermission } = this.#turn;
    let isAllowed = skipPermissions;
    if (!isAllowed && askPermission && !this.#outcome) {
      const request = this.#transcript.permissionFor(ToolCall.parse(toolCall));
      this.#openPermissions++;
      const asking = askPermission(request).then((answer) => void (isAllowed = answer));
      await this.#silence.interrupt(asking).finally(() => this.#openPermissions--);
    }
    // Never `allow_always`, which the agent would remember beyond this run.
    const option = options.find(({ kind }) => kind === (isAllowed ? "allow_once" : "reject_once"));
    this.#wasDenied ||= !isAllowed || !option;
    // A comment on the answer is queued first, so that it comes with the call's result.
    this.#steerSoon();
    await this.#steering;
    return {
      outcome: option && !this.#outcome
        ? { outcome: "selected", optionId: option.optionId }
        : { outcome: "cancelled" },
    };
  }

  async #observe(event: TurnEvent): Promise<void> {
    await this.#silence.interrupt(this.#observer(event));
    // Only between two requests, so that no tool is cut off and all that was paid for is kept.
    if (event.kind !== "tool_result" || !this.#transcript.sessionId) return;
    if (this.#transcript.hasNoOpenCall && await this.#isOverBudget()) {
      this.#end({ kind: "out_of_budget" });
    }
  }

  async #isOverBudget(): Promise<boolean> {
    return await this.#meter.costUsd() > (this.#turn.maxCostUsd ?? Infinity);
  }

  /** An agent that is told to cancel ends its tools, and says what the prompt has cost. */
  #end(outcome: TurnOutcome): void {
    if (this.#outcome) return;
    const { sessionId } = this.#transcript;
    // A program that never answered has a better explanation than its timeout.
    if (this.#initialized || outcome.kind !== "timed_out") this.#outcome = outcome;
    if (sessionId === undefined) return this.#killer.abort();
    this.#peer.notify("session/cancel", { sessionId }).catch(() => {});
    this.#killAfter(EXIT_GRACE_MS);
  }

  /** Returns the function that cancels it. */
  #killAfter(delayMs: number): () => void {
    const cancel = this.#clock.alarm(this.#clock.nowMs() + delayMs, () => this.#killer.abort());
    this.#alarms.push(cancel);
    return cancel;
  }
}

/** An agent takes a slash at the start, even after blank lines, for one of its own commands. */
function promptOf(text: string): Acp.ContentBlock[] {
  return [{ type: "text", text: /^\s*\//.test(text) ? `Prompt:\n${text}` : text }];
}

function delivered({ id }: PersonMessage): TurnEvent {
  return { kind: "delivered", id };
}

function unpricedNotice({ model }: Meter, pricedAs: string): TurnEvent {
  return notice(
    `No price is known for ${model ?? "the agent's model"}, so this turn is charged at the ` +
      `rates of ${pricedAs}. To set its own, name it in --price-book`,
  );
}
