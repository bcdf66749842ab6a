// Packs this Deno, the bundle and the launcher into dist/ray, which needs no download.
//
// The file is a shell script followed by two gzip streams. Each unpacks on first use into the
// user's cache, under its own hash, so that a new build does not unpack Deno again.

import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import flags from "../cli/launcher/flags.sh" with { type: "text" };
import launcher from "../cli/launcher/launcher.sh" with { type: "text" };
import { statIfThere } from "../core/base/files.ts";

const HEADER_BYTES = 8192;

/** Compressing Deno is most of the build's time, so it is kept for the next. */
function packedDeno(): Uint8Array {
  const kept = `dist/deno-${Deno.version.deno}-${Deno.build.target}.gz`;
  if (!statIfThere(kept)) writeWhole(kept, [gzipSync(Deno.readFileSync(Deno.execPath()))]);
  return Deno.readFileSync(kept);
}

function writeWhole(path: string, parts: Uint8Array[], mode = 0o644): void {
  const draft = `${path}.${Deno.pid}`;
  for (const part of parts) Deno.writeFileSync(draft, part, { append: true, mode });
  Deno.renameSync(draft, path);
}

function hashOf(bytes: Uint8Array): string {
  return createHash("sha256").update(bytes).digest("hex").slice(0, 16);
}

const bundle = gzipSync(Deno.readFileSync("dist/ray.js"));
const deno = packedDeno();

const header = `#!/bin/sh
# Rayline, with the Deno that runs it.
cache=\${XDG_CACHE_HOME:-$HOME/.cache}/rayline
bundle=$cache/ray-${hashOf(bundle)}.js
deno=$cache/deno-${hashOf(deno)}
unpack() {
  mkdir -p "$cache" && tail -c "+$2" "$0" | head -c "$3" | gzip -d >"$1.$$" &&
    chmod 755 "$1.$$" && sync "$1.$$" && mv -f "$1.$$" "$1" && return
  rm -f "$1.$$"
  echo "Error: cannot unpack ray into $cache. Set XDG_CACHE_HOME to a folder you can write" >&2
  exit 1
}
[ -f "$bundle" ] || unpack "$bundle" ${HEADER_BYTES + 1} ${bundle.length}
[ -f "$deno" ] || unpack "$deno" ${HEADER_BYTES + bundle.length + 1} ${deno.length}
${flags}
${launcher}`;

if (header.length >= HEADER_BYTES) throw new Error("The launcher has outgrown its header");
const padded = new TextEncoder().encode(header.padEnd(HEADER_BYTES, "\n"));
writeWhole("dist/ray", [padded, bundle, deno], 0o755);
