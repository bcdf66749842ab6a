import { refuseWithoutPrompting } from "./cli/launcher/standalone.ts";
import { main } from "./cli/main.ts";

refuseWithoutPrompting();
Deno.exit(await main(Deno.args));
