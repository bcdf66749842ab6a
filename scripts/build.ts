// Bundles the program into dist/ray.js, beside the SDK.

import "./build_sdk.ts";
import "./build_ui.ts";
import { run } from "./run.ts";

// Not minified: the minifier inlines a `using` variable that is read once, and never disposes of it.
await run(Deno.execPath(), ["bundle", "-q", "-o", "dist/ray.js", "main.ts"]);
