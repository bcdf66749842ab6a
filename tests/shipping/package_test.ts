import { expect } from "expect";
import project from "../../deno.json" with { type: "json" };
import manifest from "../../package.json" with { type: "json" };
import { createFolder } from "../support/folder.ts";
import { inRepository } from "../support/ray.ts";

async function outputOf(program, args, env = {}) {
  const options = { args, env, cwd: inRepository("."), stderr: "inherit" };
  const { success, stdout } = await new Deno.Command(program, options).output();
  expect(success).toBe(true);
  return new TextDecoder().decode(stdout);
}

Deno.test("the package has the project's version, and the Deno that built it", () => {
  expect(manifest.version).toBe(project.version);
  expect(new Set(Object.values(manifest.optionalDependencies))).toEqual(
    new Set([Deno.version.deno]),
  );
});

Deno.test("the package holds the bundle and the SDK, and nothing else that was built", async () => {
  const [{ files }] = JSON.parse(await outputOf("npm", ["pack", "--dry-run", "--json"]));
  const built = files.map(({ path }) => /^dist\/([^/]+)/.exec(path)?.[1]).filter(Boolean);
  expect(new Set(built)).toEqual(new Set(["ray.js", "sdk.js", "sdk.d.ts", "sdk-types"]));
});

// With Deno itself as the runtime nothing is downloaded. The result acts as Deno and not as ray.
Deno.test("the executable embeds the project's grants, and may prompt", async () => {
  using folder = createFolder();
  const args = ["run", "-A", "scripts/compile.ts", "--output", folder.path("ray")];
  await outputOf(Deno.execPath(), args, { DENORT_BIN: Deno.execPath() });
  const text = new TextDecoder("latin1").decode(Deno.readFileSync(folder.path("ray")));
  // Deno always lists the hosts that modules may come from, and the executable imports none.
  const { allow_import: _, ...permissions } = JSON.parse(
    /"permissions":(\{"allow_[^}]*\})/.exec(text)[1],
  );
  expect(Object.fromEntries(Object.entries(permissions).filter(([, value]) => value))).toEqual({
    allow_read: ["."],
    allow_write: ["."],
    allow_run: ["bash"],
    allow_env: [],
    allow_net: [],
    prompt: true,
  });
  expect(text).toMatch(/"features":\["no-legacy-abort"\]/);
});

// One other character makes V8 hold the whole source at two bytes a character, at every start.
Deno.test("the bundle is ASCII: esbuild escapes strings, and a regex must use \\uXXXX itself", () => {
  const bundle = Deno.readTextFileSync(inRepository("dist/ray.js"));
  const others = [...bundle.matchAll(/\P{ASCII}+/gu)];
  expect(others.map(({ index }) => bundle.slice(index - 30, index + 30))).toEqual([]);
});
