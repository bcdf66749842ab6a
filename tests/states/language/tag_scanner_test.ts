import { expect } from "expect";
import * as fc from "fast-check";
import { MAX_PAYLOAD_BYTES, MiB } from "../../../core/base/limits.ts";
import { scanTags, TagScanner } from "../../../core/base/tags/tag_scanner.ts";
import { chunkedText } from "./chunks.ts";

const found = (text: string) =>
  scanTags(text).tags.map(({ name, content }) => `${name}:${content}`);
const attributes = (opening: string) =>
  Object.fromEntries(scanTags(`<goto ${opening}>A</goto>`).tags[0]!.attributes);

Deno.test("a tag is a known name with its exact closing, anywhere in the text", () => {
  expect(found("```\n<call-workflow\n>x\ny</call-workflow>\n```")).toEqual(["call-workflow:x\ny"]);
  expect(found("<results>a</result> <Goto>b</Goto> <ask>c</ask > <reset/>d</reset>")).toEqual([]);
  expect(found("<reset>open <result>\uFEFF&lt; \\n</result></result>")).toEqual([
    "result:\uFEFF&lt; \\n",
  ]);
});

Deno.test("attributes need quotes, and the last of a name wins", () => {
  expect(attributes(`a="1 > 0" b='say "x"\n' a-c="" d=bare e = "no" ="x" b2="y"b2="z"`))
    .toEqual({ a: "1 > 0", b: 'say "x"\n', c: "", b2: "z" });
  expect(attributes(`a="b='c'"`)).toEqual({ a: "b='c'" });
});

Deno.test("a quote that never closes is plain text", () => {
  expect(attributes(`a="open b='1'`)).toEqual({ b: "1" });
  expect(found("<goto it's>A</goto> it's")).toEqual(["goto:A"]);
});

Deno.test("a tag inside a tag or a print counts, and is marked", () => {
  const nesting = (text: string) => scanTags(text).tags.map(({ nested }) => nested);
  expect(nesting("<result><goto>A</goto></result><goto>B</goto>")).toEqual([false, true, false]);
  expect(nesting("<print><goto>A</goto></print><print><goto>B</goto>")).toEqual([true, false]);
});

/** The grammar at its most direct, with no thought for time or memory. */
function slowScan(text: string) {
  return [...text.matchAll(/<(goto|result)(?=[\s>])/g)].flatMap(({ 1: name, index }) => {
    const head = /^(?:="[^"]*"|='[^']*'|[^>])*/.exec(text.slice(index))![0];
    const from = index + head.length + 1;
    const to = text.indexOf(`</${name}>`, from);
    return to < 0 ? [] : [`${name}:${text.slice(from, to)}`];
  });
}

Deno.test("any chunking gives what the plain grammar gives", () => {
  const fragments = '<goto|<goto>|</goto>|<result |</result>|<print>|</print>| a=|="|"|\'|>|<|é😀';
  const property = fc.property(chunkedText(fragments.split("|")), (chunks) => {
    const scanner = new TagScanner();
    for (const chunk of chunks) scanner.push(chunk);
    expect(scanner.end()).toEqual(scanTags(chunks.join("")));
    expect(found(chunks.join(""))).toEqual(slowScan(chunks.join("")));
  });
  fc.assert(property, { seed: 11, numRuns: 1000 });
});

Deno.test("a payload may fill the limit, counted in bytes, but not pass it", () => {
  const full = "é".repeat(MAX_PAYLOAD_BYTES / 2);
  expect(scanTags(`<result>${full}</result>`).tags[0]?.content === full).toBe(true);
  for (const text of [`<result>${full}.</result>`, `<goto input="${full}${full}">A</goto>`]) {
    expect(scanTags(text)).toEqual({ tags: [], problem: expect.stringContaining("16 MiB") });
  }
});

Deno.test("a tag is found before or after a flood, and after an opening that never closed", () => {
  const flood = "log line\n".repeat(5 * MiB);
  expect(found(`<goto>A</goto>${flood}</goto>`)).toEqual(["goto:A"]);
  expect(found(`<result>${flood}<goto>B</goto>`)).toEqual(["goto:B"]);
});

Deno.test("floods of openings, quotes and attributes end in an answer", () => {
  for (const unit of ["<ask ", "<ask>", `<ask a="`, "<"]) {
    expect(found(`${unit.repeat(500_000)}<goto>A</goto>`)).toEqual(["goto:A"]);
  }
  expect(found(`<goto ${"a".repeat(MiB)}>A</goto>`)).toEqual(["goto:A"]);
  expect(scanTags(`${"<ask>".repeat(500_000)}</ask>`).problem).toContain("in all");
  expect(scanTags(`<ask ${"a='' ".repeat(100_001)}></ask>`).problem).toContain("attributes");
  expect(found("<fork>A</fork>".repeat(10_000))).toHaveLength(10_000);
  expect(scanTags("<fork>A</fork>".repeat(10_001)).problem).toContain("10000");
});
