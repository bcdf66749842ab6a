import { expect } from "expect";
import { expectRejected, move, read } from "./reader.ts";

Deno.test("a fork gives the worker its input and every other attribute", async () => {
  expect(await move('<fork next="BAKE" input="i" cd="d" task="inherit" loaf="2">KNEAD.sh</fork>'))
    .toEqual({
      kind: "fork",
      multi: false,
      next: { state: "BAKE.md" },
      children: [{
        to: { state: "KNEAD.sh", input: "i" },
        name: "KNEAD",
        cd: "d",
        inheritTask: true,
        attributes: { loaf: "2" },
      }],
    });
});

Deno.test("an attribute that would take over the child agent's process is bad output", async () => {
  const fork = (name: string, value = "x") => `<fork next="BAKE" ${name}="${value}">KNEAD</fork>`;
  for (
    const name of "BASH_ENV ENV PATH HOME IFS SHELLOPTS LD_PRELOAD DYLD_X NODE_OPTIONS".split(" ")
  ) {
    await expectRejected("bad_output", { [fork(name)]: name });
  }
  await expectRejected("bad_output", { [fork("a", "\0")]: "NUL" });
  for (const name of ["path", "HOMEWORK", "OLD_X"]) await move(fork(name));
});

Deno.test("a worker in another workflow is named after it and gets no attributes", async () => {
  const locators = ["../Pantry/", "../Pantry/COUNT", "../Pantry/COUNT.md", "../shop.yaml"];
  const forks = locators.map((to) => `<fork-workflow next="BAKE" PATH="x">${to}</fork-workflow>`);
  const reading = await read(forks.join(""));
  expect(reading.move.children)
    .toMatchObject(["Pantry", "Pantry", "COUNT", "shop"].map((name) => ({ name })));
  expect(reading.move.children[0].attributes).toEqual({});
  expect(reading.scopes).toMatchObject([{ location: "Pantry" }, { location: "shop.yaml" }]);
});

Deno.test("a multi-fork keeps its order, and the goto's input reaches the parent", async () => {
  const text = `<fork next="BAKE.md" input="{{input}}">KNEAD</fork> <goto input="mine">BAKE</goto>
    <fork-workflow input="{{input}}">../Pantry</fork-workflow>`;
  expect(await move(text)).toMatchObject({
    multi: true,
    next: { state: "BAKE.md", input: "mine" },
    children: [{ to: { input: "{{input}}" } }, { to: { scope: "Pantry", input: "rye" } }],
  });
});

Deno.test("a multi-fork that breaks its rules pauses the agent", async () => {
  const fork = "<fork>KNEAD</fork>";
  const goto = "<goto>BAKE</goto>";
  await expectRejected("refused", {
    [fork + fork]: "where the parent goes on",
    [`<fork next="KNEAD">KNEAD</fork>${goto}`]: "both KNEAD.sh and BAKE.md",
    [fork + goto + goto]: "more than one <goto>",
    [`${fork}${goto}<result></result>`]: "<result>",
    [`<print>${fork}</print>${goto}`]: "inside",
    [`<goto>BAKE${fork}</goto>`]: "inside",
  });
  await expectRejected("bad_output", { [`${fork}<fork>GONE</fork>${goto}`]: '"GONE"' });
});
