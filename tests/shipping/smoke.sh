#!/usr/bin/env bash
# Tries ray as it is shipped, outside the checkout.
#
#   smoke.sh executable FILE   one file, alone in an empty folder, with no Deno or Node on PATH
#   smoke.sh npm               installs from `npm pack` and from git; run `deno task build` first
set -euo pipefail

checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(cd "$(mktemp -d)" && pwd -P)
daemon=
trap '[ -z "$daemon" ] || kill "$daemon"; wait; rm -rf "$scratch"' EXIT

fail() {
  echo "FAIL: $1" >&2
  exit 1
}

expect_in() { [[ $2 == *"$1"* ]] || fail "expected \"$1\" in: $2"; }

# Takes the command that starts ray. Leaves a daemon at $url.
use_ray() {
  "$@" init >/dev/null
  expect_in "Hello" "$("$@" workflows/hello 2>&1)"
  expect_in "2 passed" "$("$@" test)"

  local port=$((20000 + RANDOM % 10000))
  url=http://127.0.0.1:$port
  "$@" serve --root workflows --port "$port" 2>serve.log &
  daemon=$!
  local page
  page=$(curl -fsS --retry 30 --retry-delay 1 --retry-connrefused "$url/" 2>curl.log) ||
    fail "the daemon does not serve its page: $(cat serve.log curl.log)"
  expect_in "<html" "$page"
  expect_in '"hello"' "$(curl -fsS "$url/workflows")"
}

stop_daemon() {
  kill "$daemon"
  wait "$daemon" || fail "the daemon did not stop cleanly: $(cat serve.log)"
  daemon=
}

smoke_executable() {
  mkdir "$scratch/folder" "$scratch/tools" "$scratch/home"
  cp "$1" "$scratch/folder/ray"
  for tool in bash cat chmod grep gzip head mkdir mv ps rm sleep sync tail; do
    ln -s "$(type -P "$tool")" "$scratch/tools"
  done
  cd "$scratch/folder"
  use_ray env -i "PATH=$scratch/tools" "HOME=$scratch/home" ./ray
  stop_daemon
}

use_sdk() {
  cat >client.mts <<'TS'
import { Rayline } from "rayline";
const ray: Rayline = new Rayline({ endpoint: "URL" });
const run = await ray.runs.startAndWait({ definitionId: "hello" });
console.log(run.output);
// @ts-expect-error An endpoint is text, which only real types can know.
void (() => new Rayline({ endpoint: 1 }));
TS
  sed "s|URL|$url|" client.mts >typed.mts
  "$scratch/tsc/node_modules/.bin/tsc" --strict --skipDefaultLibCheck --module nodenext --target esnext typed.mts
  expect_in "Hello" "$(node typed.mjs)"
}

install_and_use() {
  mkdir "$scratch/$1"
  cd "$scratch/$1"
  echo '{}' >package.json
  npm install --silent --no-audit --no-fund "$2"
  use_ray node_modules/.bin/ray
  use_sdk
  stop_daemon
}

smoke_npm() {
  cd "$checkout"
  local tarball
  tarball=$scratch/$(npm pack --silent --pack-destination "$scratch")
  npm install --silent --no-audit --no-fund --prefix "$scratch/tsc" typescript@5
  install_and_use packed "$tarball"
  # It installs the last commit, not the working tree.
  install_and_use cloned "git+file://$checkout"
}

case ${1-} in
  executable) smoke_executable "${2:?name the executable}" ;;
  npm) smoke_npm ;;
  *) fail "usage: smoke.sh executable FILE | smoke.sh npm" ;;
esac
echo "ok: $*"
