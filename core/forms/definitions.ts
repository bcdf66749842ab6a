// How code outside the forms checks and draws a stored definition, whichever form it has.

import type { Drawing } from "../../protocol/replies/console.ts";
import type { Path } from "../base/expressions/path.ts";
import { parseOrRefuse } from "../base/validation.ts";
import { checkSchema, type Document, formOf, formOfBody, isStored } from "../engine/definitions.ts";
import type { VersionKey } from "../store/definitions.ts";
import type { Store } from "../store/store.ts";
import { CodeBody } from "./code/definitions.ts";
import { drawCodeWorkflow } from "./code/describe.ts";
import { bodyOf } from "./step/definitions.ts";
import { drawBody } from "./step/describe.ts";
import { checkBody } from "./step/language/check.ts";

/**
 * Throws the first error in a new body. A stored body is not checked again: the rules may have
 * become stricter, and its runs still need a worker to register it.
 */
export function checkDocument(store: Store, project: string, document: Document, at: Path): void {
  const { id, body } = document;
  if (isStored(store, project, document)) return;
  if (formOfBody(body) === "step") return checkBody(id, body, at);
  const { input_schema: schema } = parseOrRefuse(CodeBody, body, { at, code: "bad_request" });
  checkSchema(schema, [...at, "input_schema"]);
}

export function drawDefinition(store: Store, key: VersionKey): Drawing {
  return formOf(store, key) === "step" ? drawBody(bodyOf(store, key)) : drawCodeWorkflow();
}
