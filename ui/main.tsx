/// <reference lib="dom" />
/// <reference lib="dom.iterable" />

import { render } from "preact";
import { followDaemon } from "./api/live.ts";
import { App } from "./shell/app.tsx";
import { listenForShortcuts } from "./shell/shortcuts.ts";
import { applyTheme } from "./shell/theme.ts";

applyTheme();
followDaemon();
listenForShortcuts();
document.addEventListener(
  "DOMContentLoaded",
  () => render(<App />, document.getElementById("app")!),
);
