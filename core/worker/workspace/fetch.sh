# Gets $base from the repository's remotes.

# Nothing may prompt, since nobody would see it. ssh does not heed GIT_TERMINAL_PROMPT.
allow_remotes() {
  unset GIT_ALLOW_PROTOCOL
  export GIT_TERMINAL_PROMPT=0 SSH_ASKPASS_REQUIRE=force SSH_ASKPASS=${SSH_ASKPASS:-false}
}

# No worktree's marker covers a fetch, so git itself syncs what it gets.
fetch_and_sync() { in_repository -c core.fsync=objects,derived-metadata,reference fetch --quiet "$@"; }

# If $base is a remote's branch, brings it up to date.
fetch_base_branch() {
  local ref remote
  ref=$(in_repository rev-parse -q --verify --symbolic-full-name --end-of-options "$base") || return 0
  allow_remotes
  fetch() {
    fetch_and_sync --no-tags --no-write-fetch-head --no-recurse-submodules \
      --end-of-options "$remote" "+refs/heads/${ref#"refs/remotes/$remote/"}:$ref"
  }
  for remote in $(in_repository remote); do
    # Of two starts that fetch at once, one may find the ref locked by the other.
    [[ $ref != "refs/remotes/$remote/"* ]] || fetch 2>/dev/null || fetch
  done
}

# $base is a commit. Not every server gives one by its id, so the branches are tried first.
fetch_base_commit() {
  has_base && return
  allow_remotes
  fetch_and_sync --all || true
  has_base || fetch_and_sync origin "$base"
}
