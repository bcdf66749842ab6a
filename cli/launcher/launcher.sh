# Runs the bundle $bundle under the Deno $deno, granted only what this command line needs.
# flags.sh comes first.
export DENO_NO_UPDATE_CHECK=1 RAY_LAUNCHED=1

# By default, glibc keeps up to 60 MB that V8's compiler threads have freed. Steps do not inherit this setting.
if [ -z "${GLIBC_TUNABLES+set}" ]; then
  export GLIBC_TUNABLES=glibc.malloc.trim_threshold=1048576:glibc.malloc.mmap_threshold=1048576
  RAY_LAUNCHED=tuned
fi

# Asking the bundle which paths to grant costs a second start of Deno, so it is skipped when the
# current folder is sure to be enough.
needs_only_cwd() {
  [ -e .git ] || [ -d .raymond ] || return
  # A workflow in this very folder reaches its siblings through the folder above.
  for name in START.sh START.md 1_START.sh 1_START.md workflow.yaml; do
    [ ! -e "$name" ] || return
  done
  # Any other command may need a path that no word names.
  case ${1--} in
    -* | serve | init | test | lint | diagram | convert) ;;
    *) [ -e "$1" ] || return ;;
  esac
  for word in "$@"; do
    case $word in --resume* | --claude* | --workdir* | --database*) return 1 ;; --*=*) word=${word#*=} ;; esac
    case $word in *..* | /* | *.sh | *.md) return 1 ;; *[!./]*) ;; *) return 1 ;; esac
    [ ! -e "$word.sh" ] && [ ! -e "$word.md" ] || return
  done
  # A database's URL may name certificates, or a socket.
  [ -z "${RAY_DATABASE_URL-}" ] || return
  [ ! -e .raymond/keys.toml ] || ! grep -q database_url .raymond/keys.toml || return
  # Any string in the config may be a path, and only the bundle can tell. A string needs a quote.
  [ ! -e .raymond/config.toml ] || [ "$(grep -c "^[^#]*[\"']" .raymond/config.toml)" = 0 ]
}

if ! (needs_only_cwd "$@") 2>/dev/null; then
  grants=$("$deno" run $run_flags --no-prompt --allow-read --allow-env "$bundle" --print-grants "$@" </dev/null) || exit
fi
eval "set -- $grants \"\$bundle\" \"\$@\""
exec "$deno" run $run_flags --no-prompt "$@"
