import type { AskFiles } from "../../../engine/asks/asks.ts";
import type { Choice } from "../../../engine/asks/choices.ts";

/** What a state's output asks for, checked and with every state name resolved to its file name. */
export type Move =
  | { kind: "goto"; to: Destination }
  | { kind: "reset"; to: Destination; cd?: string; newTask: boolean }
  | { kind: "call" | "function"; to: Destination; returnState: string; cd?: string }
  /** `next` is where the parent goes on, with `joins` once its child agents have ended. */
  | { kind: "fork"; children: Fork[]; next: Destination; multi: boolean; joins?: boolean }
  | { kind: "suspension"; suspension: Suspension }
  | { kind: "result"; payload: string }
  | { kind: "ask"; ask: Ask };

export interface Destination {
  /** The location of the scope that a `-workflow` tag enters. Unset on every other tag. */
  scope?: string;
  /** That scope, as the tag names it. */
  locator?: string;
  /** With `scope`: the queue of the state that enters it. */
  queue?: string;
  state: string;
  input?: string;
}

export interface Fork {
  to: Destination;
  /** What the child agent's id is made from, before it is shortened and lower-cased. */
  name: string;
  cd?: string;
  inheritTask: boolean;
  hasOwnWorkspace?: true;
  attributes: Record<string, string>;
}

export type Deadline = { timeout?: { text: string; durationMs: number }; timeoutNext?: string };

export type Suspension =
  & { next: string }
  & (
    | { kind: "join" }
    | { kind: "sleep"; durationMs?: number; dueMs?: number; input?: string }
    | ({ kind: "wait"; event: string; key: string } & Deadline)
  );

export type Ask = Deadline & {
  question: string;
  /** Empty where the choices decide. */
  next: string;
  choices?: Choice[];
  who?: string[];
  files?: AskFiles;
  showsDiff?: true;
};
