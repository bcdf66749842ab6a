# Gets $base from the repository's remotes.

# Nothing may prompt, since nobody would see it. ssh does not heed GIT_TERMINAL_PROMPT.
allow_remotes() {
  unset GIT_ALLOW_PROTOCOL
  export GIT_TERMINAL_PROMPT=0 SSH_ASKPASS_REQUIRE=force SSH_ASKPASS=${SSH_ASKPASS:-false}
}

# If $base is a remote's branch, brings it up to date.
fetch_base_branch() {
  local ref remote
  ref=$(in_repository rev-parse -q --verify --symbolic-full-name --end-of-options "$base") || return 0
  allow_remotes
  fetch() {
    in_repository fetch --quiet --no-tags --no-write-fetch-head --no-recurse-submodules \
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
  in_repository fetch --quiet --all || true
  has_base || in_repository fetch --quiet origin "$base"
}
