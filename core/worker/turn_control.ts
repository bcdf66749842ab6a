// The worker's side of a person's control over a turn: permission requests go up to the engine, and
// their answers and the person's messages come down.

import type { Clock } from "../base/clock.ts";
import type { PermissionRequest, PersonMessage, Turn } from "./agents/backend.ts";
import type { Control, Progress, TurnWork } from "./work_source.ts";

const MESSAGE_HEADING = "A message from the person who supervises your work:\n";

export interface ControlDeps {
  clock: Clock;
  /** Stops the job. */
  stop: AbortController;
  /** Aborts when the worker takes no more jobs. It then waits for no person either. */
  closing: AbortSignal;
  send(progress: Progress): Promise<void> | undefined;
}

interface OpenRequest {
  id: number;
  answer: PromiseWithResolvers<boolean>;
  /** Resolves if the engine has no stored answer, and has put the question to a person. */
  asked: PromiseWithResolvers<void>;
}

export class TurnControl {
  readonly #deps: ControlDeps;
  readonly #seenIds = new Set<number>();
  /** The messages that came before the backend listened. */
  readonly #early: PersonMessage[] = [];
  #inPrompt: number[] = [];
  #onMessage = (message: PersonMessage): void => void this.#early.push(message);
  #onWait?: (wait: Promise<void>) => void;
  #requests = 0;
  #open?: OpenRequest;
  #lastAnswer: Promise<unknown> = Promise.resolve();

  constructor(deps: ControlDeps) {
    this.#deps = deps;
  }

  take(control: Control): void {
    if (control.kind === "stop") return this.#deps.stop.abort();
    if (control.kind === "message") {
      if (this.#seenIds.has(control.id)) return;
      this.#seenIds.add(control.id);
      return this.#onMessage({ id: control.id, text: MESSAGE_HEADING + control.text });
    }
    if (control.requestId !== this.#open?.id) return;
    if (control.kind === "asked") this.#open.asked.resolve();
    else this.#open.answer.resolve(control.isAllowed);
  }

  /** The turn, with the messages so far in its prompt, and with the means to reach a person. */
  equip(turn: Turn, { permissionWaitMs }: TurnWork): Turn {
    const early = this.#early.splice(0);
    this.#inPrompt = early.map(({ id }) => id);
    const prompt = [turn.prompt, ...early.map(({ text }) => text)].join("\n\n");
    return {
      ...turn,
      prompt,
      substituted: early.length === 0
        ? turn.substituted
        : [...turn.substituted ?? [], { from: turn.prompt.length, to: prompt.length }],
      onMessage: (listener) => {
        this.#onMessage = listener;
        for (const message of this.#early.splice(0)) listener(message);
      },
      onWait: (listener) => this.#onWait = listener,
      askPermission: permissionWaitMs === undefined ? undefined : (request) => {
        // An agent has one ask at a time, though it may make several calls at once.
        const answer = this.#lastAnswer.then(() => this.#ask(request, permissionWaitMs));
        this.#lastAnswer = answer;
        this.#onWait?.(answer.then(() => {}));
        return answer;
      },
    };
  }

  /** Call when the model has replied, which shows that it has read its prompt. */
  promptWasRead(): Progress[] {
    return this.#inPrompt.splice(0).map((id) => ({ kind: "delivered", id }));
  }

  /** Ends the requests that the process left unanswered. */
  close(): void {
    if (this.#open) this.#deps.stop.abort();
  }

  async #ask(request: PermissionRequest, waitMs: number): Promise<boolean> {
    const { clock, stop, closing, send } = this.#deps;
    if (stop.signal.aborted) return false;
    const open: OpenRequest = this.#open = {
      id: ++this.#requests,
      answer: Promise.withResolvers(),
      asked: Promise.withResolvers(),
    };
    const over = new AbortController();
    const { signal } = over;
    const giveUp = () => stop.abort();
    stop.signal.addEventListener("abort", () => open.answer.resolve(false), { signal });
    open.asked.promise.then(() => {
      if (signal.aborted) return;
      if (closing.aborted || waitMs === 0) return giveUp();
      closing.addEventListener("abort", giveUp, { signal });
      signal.addEventListener("abort", clock.alarm(clock.nowMs() + waitMs, giveUp));
    });
    send({ kind: "permission_request", requestId: open.id, request })?.catch(giveUp);
    return await open.answer.promise.finally(() => over.abort());
  }
}
