import { createRequire } from "node:module";
import { env } from "node:process";

/** Loads a package from the benchmark's own cache, since the project does not depend on its peers. */
export const peerPackage = createRequire(`${env.PEERS_DIR}/`);
