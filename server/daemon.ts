import type { Core } from "../core/core.ts";
import type { Access } from "./http/access/guard.ts";
import type { Patience } from "./http/body.ts";
import type { Streams } from "./http/streams.ts";

/** What the routes work with. */
export interface Daemon extends Core {
  core: Core;
  access: Access;
  patience: Patience;
  streams: Streams;
}
