import { expect } from "expect";
import { readMove } from "../../../core/forms/state/language/reading.ts";
import { scanTags } from "../../../core/base/tags/tag_scanner.ts";
import { type PromptState, type Scope, stateOf } from "../../../core/forms/state/scopes/scope.ts";
import { workshop } from "../scopes/workshop.ts";

interface Emitter {
  /** Makes the emitting state a prompt. */
  frontmatter?: string;
  data?: string;
  input?: string;
}

/** Reads `text` as the output of a state in `home`, a workflow that has two neighbours. */
export async function read(text: string, { frontmatter, data, input = "rye" }: Emitter = {}) {
  using shop = workshop({
    "home/SCRIPT.sh": "",
    "home/PROMPT.md": `---\n${frontmatter ?? ""}\n---\n`,
    "home/KNEAD.sh": "",
    "home/BAKE.md": "",
    "home/recipe.txt": "",
    "Pantry/START.sh": "",
    "Pantry/COUNT.md": "",
    "shop.yaml": "states: { START: { sh: x } }",
  });
  const scope: Scope = await shop.load("home");
  const reading = await readMove({ tags: scanTags(text), data }, {
    scope,
    state: stateOf(scope, frontmatter === undefined ? "SCRIPT.sh" : "PROMPT.md") as PromptState,
    variables: new Map([["input", input]]),
    source: shop.source,
    open: shop.open,
    isPinned: (location) => location === scope.location,
  });
  return JSON.parse(JSON.stringify(reading).replaceAll(`${shop.root}/`, ""));
}

export async function move(text: string, emitter?: Emitter) {
  const reading = await read(text, emitter);
  expect(reading.problem).toBeUndefined();
  return reading.move;
}

/** Each text must be rejected as `kind`, with a problem that holds the words beside it. */
export async function expectRejected(
  kind: string,
  causes: Record<string, string>,
  emitter?: Emitter,
) {
  for (const [text, cause] of Object.entries(causes)) {
    expect(await read(text, emitter)).toEqual({ kind, problem: expect.stringContaining(cause) });
  }
}

export function allowing(entries: string, more = ""): Emitter {
  return { frontmatter: `allowed_transitions: [${entries}]\n${more}` };
}
