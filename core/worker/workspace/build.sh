# Makes a worktree from a checkpoint, which comes as in save.sh, and removes it again.
#
# A crash may stop these anywhere, so each does only what is still missing. The worktree and its
# .git are made elsewhere and renamed into place: if either is there, it is whole. It is renamed
# away before it is deleted, for the same reason.

# The user's settings that decide what a file's content is, and which files count.
FILE_SETTINGS='^core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|excludesfile)$'

# Makes our git directory, and adds the packs that wait in its `incoming` folder.
prepare_own() {
  local setting
  find_git_directories
  require_base
  rm -rf -- "$own"/*.lock "$own"/{config,HEAD,draft,trash,steps-index*}
  init_borrowing "$own" --bare
  # A confined step's commits are in the worktree's own git directory.
  if has_private_git || [[ $is_confined ]]; then
    echo "$tree/.git/objects" >>"$own/objects/info/alternates"
  fi
  echo "$base" >"$own/HEAD"
  ln -sf -- "$common/info/exclude" "$own/info/exclude"
  printf '[core]\nsafecrlf = false\nprotectNTFS = false\n' >>"$own/config"
  while IFS= read -rd '' setting; do
    [[ $setting == *$'\n'* ]] || setting+=$'\ntrue'
    git config --file "$own/config" "${setting%%$'\n'*}" "${setting#*$'\n'}"
  done < <(in_repository config -z --get-regexp "$FILE_SETTINGS")
  ! has_private_git || borrow_from_repository "$tree/.git"
  add_incoming_packs
}

require_base() {
  has_base ||
    refuse "$repository lacks the commit $base, which this run started from" "Fetch it, and retry"
}

add_incoming_packs() {
  local pack
  for pack in "$own"/incoming/*; do in_own index-pack --stdin --fix-thin <"$pack" >/dev/null; done
  rm -rf -- "$own/incoming"
}

init_borrowing() {
  git init -q --template= --object-format="$(in_repository rev-parse --show-object-format)" \
    "${@:2}" -- "$1"
  if [[ $2 ]]; then borrow_from_repository "$1"; else borrow_from_repository "$1/.git"; fi
}

borrow_from_repository() {
  mkdir -p -- "$1/info" "$1/objects/info"
  # A confined step may have left links here, which must not be written through.
  [[ ! -L $1/objects && ! -L $1/objects/info ]] || refuse "$1/objects holds a link" "Remove it"
  rm -f -- "$1/objects/info/alternates" "$1/shallow"
  echo "$common/objects" >"$1/objects/info/alternates"
  [[ ! -f $common/shallow ]] || cp -- "$common/shallow" "$1/shallow"
}

build() {
  prepare_own
  if [[ ! -d $tree ]]; then
    unregister
    take_branch
    mkdir -p -- "$own/draft/$subfolder"
    (cd -- "$own/draft" && in_own read-tree --reset -u "$last_files")
    mv -- "$own/draft" "$tree"
  fi
  cd -- "$tree"
  [[ -f $own/index ]] || in_own read-tree "$last_files"
  if has_private_git; then
    [[ ! -f .git/config ]] || follow_repository_config .git
  elif [[ -f .git && -f $entry/HEAD ]] && ! is_entry_anothers; then
    # The project may have been moved.
    link_to_entry .git
  else
    rm -f .git
    unregister
    take_branch
    make_steps_git
  fi
}

# Brings a worktree that was left at $left_tip up to a later checkpoint. Ignored files stay.
catch_up() {
  find_git_directories
  ! has_private_git || rescue_private_commits
  rm -rf -- "$tree/.git"
  prepare_own
  (cd -- "$tree" && in_own read-tree --reset -u "$last_files")
  build
}

# Says whether the worktree is as its last checkpoint left it.
check_untouched() {
  find_git_directories
  cd -- "$tree"
  rm -f -- "$own"/*.lock
  list_changes
  [[ ${#changed[@]}${#deleted[@]} != 00 || $(in_steps_git rev-parse HEAD) != "$last_head" ||
    $(in_own write-tree --missing-ok) != $(in_own rev-parse "$last_files^{tree}") ]] ||
    emit is_untouched 1
}

# Adds the suffix $1 to the worktree's name, and to that of its branch if it has commits.
set_aside() {
  find_git_directories
  has_private_git || rm -f -- "$tree/.git"
  is_entry_anothers || unregister
  is_checked_out "$branch" || set_branch_aside "$1"
  mv -- "$tree" "$tree$1"
}

# After a power cut, any file that was being written may be there and empty, in the repository too.
# This clears away those that would break git, and adds the suffix $1 to the worktree's name.
drop_after_power_cut() {
  local file ref
  find_git_directories
  require_base
  for file in "$common"/objects/??/[0-9a-f]*; do [[ -s $file ]] || rm -f -- "$file"; done
  # All of the run's branches, since a join makes those of other agents again.
  for file in "$common/refs/heads/${branch%%.*}"{,.*}; do
    ref=${file#"$common/"}
    [[ ! -f $file || $ref == *.lock ]] ||
      in_repository rev-list --quiet --objects "$ref" --not "$base" -- 2>/dev/null ||
      rm -f -- "$file" "$common/logs/$ref"
  done
  # A step may also have made a branch or a tag, or pushed. These may be the user's, so their logs
  # stay. So does any branch that the user has checked out, which could otherwise fall back to an
  # older commit.
  (cd -- "$common" && find refs -type f -size 0 ! -name '*.lock' || true) | while read -r ref; do
    is_users_head "$ref" || rm -f -- "$common/$ref"
  done
  rm -f -- "$common/logs/refs/heads/$branch"
  # A live git has this lock only for a moment.
  [[ ! -e $common/packed-refs.lock ]] || { sleep 2 && rm -f -- "$common"/packed-refs.{lock,new}; }
  is_entry_anothers || unregister
  has_private_git || rm -f -- "$tree/.git"
  [[ ! -e $tree ]] || mv -- "$tree" "$tree$1"
}

# For after a step was cut off. It leaves those that a git outside this worktree might hold.
drop_locks() {
  local head
  find_git_directories
  find "$steps_git" -name objects -prune -o -type f -name '*.lock' -exec rm -f -- {} +
  has_private_git && return
  head=$(in_steps_git symbolic-ref -q HEAD) || true
  rm -f -- "$common/refs/heads/$branch.lock" ${head:+"$common/$head.lock"}
}

# It reads files, since git cannot say which branch a worktree is on while that ref is broken.
is_users_head() {
  local dir
  for dir in "$common" "$common"/worktrees/*; do
    [[ $dir == "$entry" || -d ${own%/*}/${dir##*/} || ! -f $dir/HEAD ]] ||
      [[ $(<"$dir/HEAD") != "ref: $1" ]] || return 0
  done
  return 1
}

set_branch_aside() {
  local tip
  tip=$(tip_of "$branch")
  [[ $tip && $tip != "$base" ]] || return 0
  rm -f -- "$common/refs/heads/$branch.lock"
  in_repository update-ref "refs/heads/$branch$1" "$tip" &&
    in_repository update-ref -d "refs/heads/$branch" "$tip"
}

take_branch() {
  rm -f -- "$common/refs/heads/$branch.lock"
  ! is_checked_out "$branch" || refuse "The run's branch $branch is checked out elsewhere" \
    "See where with git worktree list, switch that one to another branch, and retry"
  move_branch "$last_tip" "$left_tip" && return
  # The agent has gone on at another machine, so what was left here is stale.
  [[ $stale_suffix ]] && set_branch_aside "$stale_suffix" && move_branch "$last_tip" "" ||
    refuse "The branch $branch has commits that the run's checkpoint lacks" \
      "Keep them with git branch -m $branch NEW, and retry"
}

list_tips() { for name; do emit "$name" "$(tip_of "$name")"; done; }

restore_branch() {
  find_git_directories
  add_incoming_packs
  take_branch
}

make_steps_git() {
  local draft=$own/draft/${tree##*/}
  if [[ $is_confined ]]; then
    steps_git=$draft/.git
    init_borrowing "$draft"
    follow_repository_config "$steps_git"
    [[ ! -f $common/info/exclude ]] || cp -- "$common/info/exclude" "$steps_git/info"
    in_repository for-each-ref --format='%(objectname) %(refname)' refs/{heads,remotes,tags} \
      >"$steps_git/packed-refs"
    printf '%s\n' "$last_head" "$last_index" $last_operation $last_needs "^$base" "^$base^{tree}" |
      in_own pack-objects -q --revs --stdout | in_steps_git unpack-objects -q
  else
    steps_git=$entry
    copy_to_repository "$last_head" "$last_index" $last_operation $last_needs
    register "$draft"
  fi
  restore_head
  # Our index has the files' times, which spares the steps' git from reading them all again.
  cp -p -- "$own/index" "$own/draft/index"
  GIT_INDEX_FILE=$own/draft/index \
    in_own -c core.untrackedCache=false -c core.splitIndex=false read-tree --reset -i "$last_index"
  [[ ! $last_operation ]] || restore_operation
  mv -- "$own/draft/index" "$steps_git/index"
  [[ $is_confined ]] || link_to_entry "$draft/.git"
  mv -- "$draft/.git" "$tree/.git"
  rm -rf -- "$own/draft"
}

# The steps get the user's remotes, identity and hooks, as they would in a linked worktree.
follow_repository_config() {
  git config --file "$1/config" core.hooksPath "$common/hooks"
  git config --file "$1/config" include.path "$common/config"
}

link_to_entry() {
  echo "$tree/.git" >"$entry/gitdir"
  echo "gitdir: $entry" >"$own/link"
  mv -- "$own/link" "$1"
}

# A branch that a step had made and switched to is taken up again only if it is free and unchanged.
restore_head() {
  local name=${last_head_ref#refs/heads/} present
  [[ $last_head_ref == refs/heads/* ]] || name=
  if [[ $name && $name != "$branch" ]]; then
    present=$(in_steps_git rev-parse -q --verify "$last_head_ref") ||
      { in_steps_git update-ref "$last_head_ref" "$last_head" "" && present=$last_head; }
    [[ $present == "$last_head" ]] && ! is_checked_out "$name" || name=
  fi
  if [[ $name ]]; then
    in_steps_git symbolic-ref HEAD "$last_head_ref"
  else
    echo "$last_head" >"$steps_git/HEAD"
  fi
}

restore_operation() {
  local line path fields folder
  while IFS= read -rd '' line; do
    fields=(${line%%$'\t'*}) path=${line#*$'\t'}
    if [[ $path == conflicts/* ]]; then
      path=${path#conflicts/}
      printf '%s %s %s\t%s\0' "${fields[0]}" "${fields[2]}" "${path%%/*}" "${path#*/}"
    else
      # Another machine may have made this tree.
      [[ " ${OPERATION_FILES[*]} " == *" ${path%%/*} "* && /$path/ != */../* ]] ||
        refuse "The checkpoint holds $path, which is no part of a merge or a rebase" \
          "Fork the run at an earlier step"
      mkdir -p -- "$(dirname -- "$steps_git/$path")"
      in_own cat-file blob "${fields[2]}" >"$steps_git/$path"
    fi
  done < <(in_own ls-tree -r -z "$last_operation") |
    GIT_INDEX_FILE=$own/draft/index in_own update-index -z --index-info
  # A rebase that another worktree began must not move that one's branch.
  for folder in "$steps_git"/rebase-{merge,apply}; do
    [[ ! $is_copy || ! -f $folder/head-name ]] || echo "refs/heads/$branch" >"$folder/head-name"
  done
}

# Writes the files of the checkpoint that the task folder lacks.
restore_task_folder() {
  local -x GIT_INDEX_FILE=$own/draft-task-index
  rm -f -- "$GIT_INDEX_FILE"{,.lock}
  [[ ! -L $task_folder ]] || return 0
  cd -- "$task_folder"
  in_own read-tree "$last_task"
  in_own ls-files -z --deleted >"$own/status"
  # Each file appears whole or not at all.
  rm -rf -- "$own/draft"
  in_own -c core.autocrlf=false checkout-index -z --prefix="$own/draft/" --stdin <"$own/status"
  [[ ! -s $own/status ]] || sync -f "$own"
  while IFS= read -rd '' path; do
    ! make_parents "./$path" || mv -- "$own/draft/$path" "./$path"
  done <"$own/status"
  mv -- "$GIT_INDEX_FILE" "$task_index"
}

# Fails at a link, which a confined step may have left in a folder's place.
make_parents() {
  local parent=${1%/*}
  [[ $parent == . ]] && return
  make_parents "$parent" && [[ ! -L $parent ]] && mkdir -p -- "$parent"
}

# Whether a worktree of the same name, in another project of this repository, has the entry.
is_entry_anothers() {
  local other
  [[ -f $entry/gitdir ]] && other=$(<"$entry/gitdir") && [[ -f $other && $other != "$own"/* ]] &&
    [[ ! $other -ef $tree/.git && $(<"$other") == "gitdir: $entry" ]]
}

# `git worktree add` shows other gits its entry while that is half-written, and they fail on it, so
# two runs could not start at once. They skip one that has no gitdir file, which we write last.
register() {
  if [[ -d $common/reftable ]]; then
    in_repository worktree add -q --no-checkout --detach -- "$1" "$last_head"
  else
    mkdir -p -- "$entry" "$1"
    echo "$last_head" >"$entry/HEAD"
    echo ../.. >"$entry/commondir"
  fi
}

unregister() {
  ! is_entry_anothers || refuse "The run has a worktree at $(dirname -- "$(<"$entry/gitdir")") too" \
    "Remove that one with git worktree remove, and retry"
  rm -rf -- "$entry/gitdir" "$entry"
}

# Call it only once a checkpoint holds the worktree's files. The branch goes if it is still at $1.
remove() {
  find_git_directories
  ! has_private_git || rescue_private_commits
  mkdir -p -- "$own"
  rm -rf -- "$own/ready" "$own/trash"
  [[ ! -e $tree ]] || mv -- "$tree" "$own/trash"
  is_entry_anothers || unregister
  if [[ $1 && $(tip_of "$branch") == "$1" ]] && ! is_checked_out "$branch"; then
    rm -f -- "$common/refs/heads/$branch.lock"
    in_repository update-ref -d "refs/heads/$branch" "$1"
  fi
  [[ ! $(tip_of "$branch") ]] || emit has_branch 1
  # Some tools make their caches read-only.
  rm -rf -- "$own" 2>/dev/null || { chmod -R u+rwx -- "$own" && rm -rf -- "$own"; }
}

# A confined step's other branches and its stash would go with its git directory. Those with
# commits that the repository lacks become branches there.
rescue_private_commits() {
  local commit name
  in_repository for-each-ref --format='%(objectname)' refs/heads >"$own/status"
  { in_steps_git for-each-ref --format='%(objectname) %(refname:short)' refs/heads refs/stash |
    grep -vFf "$own/status" || true; } |
    while read -r commit name; do
      [[ ! $(in_repository for-each-ref --count=1 --contains "$commit" 2>/dev/null) ]] || continue
      # A copy of one of the user's branches, which the user has rewritten since.
      [[ $name != "$branch" && $(tip_of "$name") ]] && in_repository cat-file -e "$commit" && continue
      copy_to_repository "$commit"
      in_repository update-ref "refs/heads/$branch.${name//\//-}-${commit:0:7}" "$commit"
    done
}
