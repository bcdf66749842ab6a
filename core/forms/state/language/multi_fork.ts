import { refusal } from "./rejection.ts";
import type { Resolver } from "./resolver.ts";
import { isFork, type Tag } from "../../../base/tags/tags.ts";

export interface MultiFork {
  /** Each with the agreed `next`, whether or not it was written there. */
  forks: Tag[];
  next: string;
  /** From the `<goto>`. */
  parentInput?: string;
  join?: Tag;
}

export function isMultiFork(tags: readonly Tag[]): boolean {
  const forks = tags.filter(isFork).length;
  return forks > 1 || (forks === 1 && tags.some(movesParent));
}

/** A `<join>` may stand in place of the `<goto>`. */
function movesParent({ name }: Tag): boolean {
  return name === "goto" || name === "join";
}

export function checkMultiForkShape(tags: readonly Tag[]): void {
  const stray = tags.find((tag) => !isFork(tag) && !movesParent(tag));
  if (stray) {
    throw refusal(`A multi-fork cannot hold <${stray.name}>`, "Emit only forks and one <goto>");
  }
  if (tags.filter(movesParent).length > 1) {
    throw refusal("A multi-fork cannot hold more than one <goto> or <join>", "Keep one of them");
  }
  const nested = tags.find((tag) => tag.nested);
  if (nested) {
    const cause = `A <${nested.name}> of the multi-fork is inside another tag or a <print>`;
    throw refusal(cause, "Write the tags one after another");
  }
}

/** Finds the one state that all the tags send the parent to. */
export function agreeOnNext(tags: readonly Tag[], resolver: Resolver): MultiFork {
  const forks = tags.filter(isFork);
  const goto = tags.find(movesParent);
  const named = new Set(
    forks.filter((fork) => fork.attributes.get("next")?.trim())
      .map((fork) => resolver.requiredState(fork, "next")),
  );
  if (goto) named.add(resolver.state(goto.content, `target of <${goto.name}>`));
  const [next, other] = named;
  if (next === undefined) {
    throw refusal(
      "The multi-fork does not say where the parent goes on",
      `Add a <goto>, or next="STATE" to a fork`,
    );
  }
  if (other !== undefined) {
    throw refusal(
      `The multi-fork sends the parent to both ${next} and ${other}`,
      "Make every next attribute and the <goto> name the same state",
    );
  }
  return {
    forks: forks.map((fork) => ({
      ...fork,
      attributes: new Map(fork.attributes).set("next", next),
    })),
    next,
    join: goto?.name === "join" ? goto : undefined,
    parentInput: goto?.attributes.get("input"),
  };
}
