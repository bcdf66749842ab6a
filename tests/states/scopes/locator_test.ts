import { relative } from "node:path";
import { expect } from "expect";
import { locate, openLocator, type Origin } from "../../../core/forms/state/scopes/locator.ts";
import { problemOf, workshop, zipOf } from "./workshop.ts";

const FILES = {
  "farm/START.sh": "",
  "farm/SOW.sh": "",
  "farm/REAP.sh": "",
  "farm/REAP/START.md": "",
  "farm/notes.txt": "",
  "barn.zip": zipOf({ "MILK.md": "" }),
  "pen.yaml": "states: { START: { sh: x }, FEED: { sh: y } }",
};

async function reach(shop: ReturnType<typeof workshop>, locator: string, from: Origin) {
  const { scope, state } = await openLocator(locator, from, shop.open, shop.source);
  return `${relative(shop.root, scope.location)} ${state}`;
}

Deno.test("a locator names a workflow, and perhaps a state in it", async () => {
  using shop = workshop(FILES);
  const expected = {
    "farm": "farm START.sh",
    "farm/": "farm START.sh",
    "farm/SOW": "farm SOW.sh",
    "farm/REAP": "farm/REAP START.md",
    "farm/REAP.sh": "farm REAP.sh",
    "farm/notes.txt": "farm notes.txt",
    "barn.zip/MILK": "barn.zip MILK.md",
    "barn.zip/MILK.md": "barn.zip MILK.md",
    "pen.yaml": "pen.yaml START.sh",
    "pen.yaml/FEED.md": "pen.yaml FEED.sh",
    [shop.path("farm")]: "farm START.sh",
  };
  for (const [locator, place] of Object.entries(expected)) {
    expect(await reach(shop, locator, { cwd: shop.root })).toBe(place);
  }
  expect(await reach(shop, "SOW", { cwd: shop.path("farm") })).toBe("farm SOW.sh");
});

Deno.test("a slip is reported as the missing workflow or the missing state", async () => {
  using shop = workshop(FILES);
  const problem = (locator: string) => problemOf(() => reach(shop, locator, { cwd: shop.root }));
  for (const locator of ["frm", "./frm", "frm/SOW", "farm/x.zip"]) {
    expect(await problem(locator)).toContain(`no workflow at ${shop.path(locator)}`);
  }
  expect(await problem("farm/SOWW")).toContain("Did you mean SOW.sh?");
  expect(await problem("barn.zip")).toContain("no entry state");
  for (const locator of ["", "a\0b", "x".repeat(300), "x".repeat(9000)]) await problem(locator);
});

Deno.test("in a tag it starts from the scope, and a file counts as a folder", async () => {
  using shop = workshop(FILES);
  const from = { scope: await shop.load("pen.yaml") };
  expect(await reach(shop, "..\\farm\\SOW", from)).toBe("farm SOW.sh");
  expect(await reach(shop, "./FEED", from)).toBe("pen.yaml FEED.sh");
  expect(await problemOf(() => locate("https://127.0.0.1/a.zip", from))).toContain("absolute URL");
});

Deno.test("a pinned workflow is found after its files are gone", async () => {
  using shop = workshop(FILES);
  const location = shop.path("farm");
  const from = {
    scope: await shop.load("pen.yaml"),
    isPinned: (asked: string) => asked === location,
  };
  shop.remove("farm");
  expect(locate("../farm", from)).toEqual({ location });
  expect(locate("../farm/SOW", from)).toEqual({ location, state: "SOW" });
});

Deno.test("a downloaded workflow reaches only hash-named zips on its own server", async () => {
  using shop = workshop(FILES);
  const [own, other] = ["a", "b"].map((digit) => `http://127.0.0.1/flows/${digit.repeat(64)}.zip`);
  expect(locate(`${own}/MILK`, { cwd: "/" })).toEqual({ location: own, state: "MILK" });

  const location = `${own}?ticket=1`;
  const from = { scope: { ...await shop.load("barn.zip"), kind: "url" as const, location } };
  const sibling = `../${"b".repeat(64)}.zip`;
  expect(locate(`${sibling}/`, from)).toEqual({ location: other });
  expect(locate(`${sibling}/MÄH.md`, from)).toEqual({ location: other, state: "MÄH.md" });
  expect(locate("./MILK", from)).toEqual({ location, state: "MILK" });
  expect(await problemOf(() => locate("../farm", from))).toContain("hash");
  expect(await problemOf(() => locate(`//localhost/${sibling}`, from))).toContain("absolute URL");
});
