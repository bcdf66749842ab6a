import { expect } from "expect";
import { entryOf, shapeOf, valueOf } from "../../ui/inbox/schema_shape.ts";

const object = (properties, more) => ({ type: "object", properties, ...more });
const sent = (schema, entry) => {
  const shape = shapeOf(schema);
  return JSON.stringify(valueOf(shape, entry ?? entryOf(shape)).value);
};

Deno.test("what a form cannot draw is typed as JSON, and no schema makes it endless", () => {
  const kindsOf = (schema) => shapeOf(schema).members.map(({ shape }) => shape.kind);
  const $defs = { node: object({ next: { $ref: "#/$defs/node" } }), size: { enum: [1, 2] } };
  const schema = object({
    any: true,
    union: { anyOf: [{ type: "string" }, { type: "number" }] },
    tuple: { type: "array", prefixItems: [{ type: "string" }] },
    size: { $ref: "#/$defs/size" },
    maybe: { type: ["integer", "null"] },
    node: { $ref: "#/$defs/node" },
  }, { $defs });
  expect(kindsOf(schema)).toEqual(["json", "json", "json", "options", "number", "object"]);

  const doubling = Array.from({ length: 40 }, (_, index) => {
    const next = { $ref: `#/$defs/${index + 1}` };
    return object({ left: next, right: next });
  });
  expect(shapeOf({ $ref: "#/$defs/0", $defs: { ...doubling } }).kind).toBe("json");
});

Deno.test("a form sends its defaults, and numbers as they were typed", () => {
  const defaults = { tags: ["a"], size: 0, open: false, constructor: "x" };
  const schema = object({
    tags: { type: "array", items: { type: "string" } },
    size: { enum: [0, 1] },
    open: { type: "boolean" },
    constructor: { type: "string" },
    toString: { type: "string" },
  }, { default: defaults });
  expect(sent(schema)).toBe(JSON.stringify(defaults));
  expect(
    ["9007199254740993", " -.5", "007", "1,5", "0x10"].map((text) =>
      sent({ type: "number" }, text)
    ),
  )
    .toEqual(["9007199254740993", "-0.5", "7", undefined, undefined]);
});
