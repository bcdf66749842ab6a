# What the scripts of this folder share. git.ts sets these variables:
#
#   repository  the user's checkout
#   tree        the worktree
#   own         ray's own git directory for that worktree, with its own config, index and objects
#   branch      the worktree's branch
#   base        the commit that the run started from
#
# A step may have written hooks and config, which name commands. So only `in_own` ever reads or
# writes a worktree's files, and it sees no config but ours.

set -eo pipefail
shopt -s nullglob
export LC_ALL=C GIT_NO_REPLACE_OBJECTS=1 GIT_ALLOW_PROTOCOL=none GIT_DEFAULT_REF_FORMAT=files
export GIT_{AUTHOR,COMMITTER}_NAME=ray GIT_{AUTHOR,COMMITTER}_EMAIL=

NO_COMMANDS=(-c core.hooksPath=/dev/null -c core.fsmonitor=false -c gc.auto=0)

# For refs, objects and settings only. Deleting a branch may rewrite the file of all the user's.
in_repository() { git -C "$repository" "${NO_COMMANDS[@]}" -c core.fsync=reference "$@"; }
in_steps_git() { git --git-dir="$steps_git" "${NO_COMMANDS[@]}" "$@"; }

# Its work tree is the current folder.
in_own() {
  GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 \
    git --git-dir="$own" --work-tree=. "${NO_COMMANDS[@]}" "$@"
}

# Adds a name and a value to the result.
emit() { printf '%s\0%s\0' "$1" "$2"; }

# Takes the cause and the fix.
refuse() {
  printf '\0%s\0%s' "$1" "$2" >&2
  exit 1
}

# Sets `common`, the repository's git directory, and `steps_git`, the one that the steps use. That
# is either inside the worktree, for confined steps, or a linked worktree's `entry` in `common`.
find_git_directories() {
  if [[ -d $repository/.git ]]; then
    common=$repository/.git
  else
    [[ -e $repository/.git ]] || refuse "$repository is not a git repository" \
      "Make it a clone that has the commit $base"
    common=$(in_repository rev-parse --path-format=absolute --git-common-dir)
  fi
  entry=$common/worktrees/${tree##*/}
  if has_private_git; then steps_git=$tree/.git; else steps_git=$entry; fi
}

has_private_git() { [[ -d $tree/.git && ! -L $tree/.git ]]; }

has_base() { in_repository cat-file -e "$base^{commit}" 2>/dev/null; }

# Prints nothing if the repository has no such branch.
tip_of() { in_repository rev-parse -q --verify "refs/heads/$1" || true; }

is_checked_out() {
  [[ $(in_repository worktree list --porcelain)$'\n' == *$'\nbranch refs/heads/'"$1"$'\n'* ]]
}

# Gives the repository these objects, and all that they lead to.
copy_to_repository() {
  (($#)) || return 0
  { printf '%s\n' "$@" "^$base" "^$base^{tree}"; } |
    in_own pack-objects -q --revs --stdout | in_repository unpack-objects -q
  # A confined step may have stored an object under a false name, which then is missing here.
  in_repository rev-list --quiet --objects "$@" --not "$base"
}

# Points the repository's branch at a commit, unless that would drop commits of the user's or
# change a checkout. $2 is where we last left it.
move_branch() {
  local present
  present=$(tip_of "$branch")
  [[ $present == "$1" ]] && return
  is_checked_out "$branch" && return 1
  copy_to_repository "$1" || return
  [[ ! $present || $present == "$2" ]] || in_repository merge-base --is-ancestor "$present" "$1" ||
    return
  in_repository update-ref "refs/heads/$branch" "$1" "$present"
}
