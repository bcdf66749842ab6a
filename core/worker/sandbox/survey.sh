# Functions for survey.ts, which run outside the sandbox before and after a confined step. `ray`
# itself may not look outside its project, where the home folder and a worktree's repository are.
#
# An earlier step may have planted a link in any folder that it could write. Mounting that link
# would show what it points to, so links are followed only where a comment says why that is safe.

shopt -s nullglob
export LC_ALL=C

# A record is a kind, a path and a value.
emit() { printf '%s\0%s\0%s\0' "$1" "$2" "$3"; }

is_inside() { [[ $1/ == "${2%/}"/* ]]; }

is_writable_by_steps() {
  local folder
  for folder in "${writable[@]}"; do is_inside "$1" "$folder" && return; done
  return 1
}

# Takes the folders that steps can write, and removes those from PATH.
begin() {
  local entries entry kept=
  writable=("$@") given_path=$PATH
  IFS=: read -ra entries <<<"$PATH"
  for entry in "${entries[@]}"; do
    [[ $entry == /* ]] && ! is_writable_by_steps "$entry" && kept+=:$entry
  done
  PATH=${kept#:}:/usr/bin:/bin
}

# A missing path or a link cannot be protected by a mount, so it is checked after the step.
watch() {
  if [[ -L $1 ]]; then
    emit link "$1" "$(readlink -- "$1")"
  elif [[ ! -e $1 ]]; then
    emit absent "$1"
  else
    return 1
  fi
}

protect() { watch "$1" || emit read "$1"; }

# A new project here would have a config of its own, and so no sandbox.
keep_out_of_projects() {
  [[ -e $1/.raymond || -e $1/.git ]] || { watch "$1/.raymond"; watch "$1/.git"; }
}

# `how` is protect or watch. The names are at most one folder deep.
guard_in_working_folder() {
  local root=$1 how=$2 name
  for name in "${@:3}"; do
    if [[ $name == */* ]]; then
      [[ -L $root/${name%/*} ]] && watch "$root/${name%/*}" && continue
      emit no_link "$root/${name%/*}"
    fi
    "$how" "$root/$name"
  done
}

# Git

# Hooks and config name commands that the user's next git would run.
guard_repository() {
  local git=$1 entry checkout
  if [[ -e $git/hooks ]]; then emit read "$git/hooks"; else emit frozen_empty "$git/hooks"; fi
  emit read "$git/config"
  protect "$git/config.worktree"
  protect "$git/commondir"
  [[ -L $git/modules ]] || emit read "$git/modules"
  [[ -L $git/worktrees ]] && return
  # A worktree that the step cannot see looks deleted to its git, which would prune it.
  for entry in "$git"/worktrees/*; do
    [[ ! -L $entry && -f $entry/gitdir ]] || continue
    IFS= read -r checkout <"$entry/gitdir"
    [[ $checkout == /* ]] || checkout=$(realpath -m -- "$entry/$checkout")
    is_writable_by_steps "$checkout" || emit read "$entry"
  done
}

allow_git() {
  local folder=$1 line entry back name
  [[ -d $folder/.git ]] && guard_repository "$folder/.git"
  [[ -f $folder/.git && ! -L $folder/.git ]] || return
  emit read "$folder/.git"
  IFS= read -r line <"$folder/.git"
  entry=$(cd -- "$folder" && realpath -e -- "${line#gitdir: }") || return
  [[ ${entry%/*} == */worktrees && -f $entry/gitdir ]] || return
  # Any step could have written that file, so the repository must name this worktree too.
  IFS= read -r back <"$entry/gitdir"
  (cd -- "$entry" && [[ ${back%/.git} -ef $folder ]]) || return
  emit write "${entry%/*/*}"
  guard_repository "${entry%/*/*}"
  for name in commondir gitdir config.worktree; do protect "$entry/$name"; done
}

# A run's worktree has a git directory of its own, which borrows the repository's objects. The step
# may read those and the folder that the run was started in, and may not borrow from anywhere else.
allow_borrowing() {
  emit read "$2/$3"
  emit read "$2/.git"
  emit read "$(git -C "$2" rev-parse --path-format=absolute --git-common-dir)"
  emit read "$1/.git/objects/info"
}

# The user's own config may hold tokens, and names signing keys that are hidden. So a step gets a
# config with only the identity and the ignore list, and the rest if the operator has shown it.
write_git_config() {
  local folder=$1 file=$2/gitconfig record ignore=${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore
  type -P git >/dev/null || return
  quote() {
    local text=${1//\\/\\\\}
    text=${text//\"/\\\"}
    printf '"%s"' "${text//$'\n'/\\n}"
  }
  {
    while IFS= read -rd '' record; do
      local key=${record%%$'\n'*} value=${record#*$'\n'}
      [[ $key == core.excludesfile ]] && ignore=${value/#\~/$HOME} && continue
      echo "[${key%.*}] ${key#*.} = $(quote "$value")"
    done < <(git -C "$folder" config --global --includes --null --get-regexp \
      '^((user|author|committer)\.(name|email)|core\.excludesfile)$')
    [[ -f $ignore ]] && cp -- "$ignore" "$2/gitignore"
    echo "[core] excludesFile = $(quote "$2/gitignore")"
    echo "[include] path = $(quote "${XDG_CONFIG_HOME:-$HOME/.config}/git/config")"
    echo "[include] path = $(quote "${GIT_CONFIG_GLOBAL:-$HOME/.gitconfig}")"
  } >"$file" || exit
  emit variable GIT_CONFIG_GLOBAL "$file"
}

# An agent CLI

# A program that is a link gets its target mounted, and a direct link in the folder `$2`, since the
# links between may be hidden too. No step can have planted it: see `begin`.
allow_program() {
  local found real code
  found=$(type -P "$1") && [[ -L $found ]] && real=$(realpath -e -- "$found") || return
  code=$real
  if [[ $real == */node_modules/* ]]; then
    code=${real%%/node_modules/*}/node_modules
  else
    local folder=${real%/*}
    while [[ $folder == /*/* ]] && ! is_inside "$HOME" "$folder"; do
      [[ -f $folder/package.json ]] && code=$folder && break
      folder=${folder%/*}
    done
  fi
  is_writable_by_steps "$code" || emit read "$code"
  # The working folder may have its own, earlier on PATH.
  [[ $(PATH=$given_path type -P "$1") == "$found" ]] || return
  ln -sfn -- "$real" "$2/$1" || exit
  emit variable PATH "$2:$given_path"
}

# The CLI renews its login with locks and renames in this folder, so that must be the real one, and
# writable. Where the CLI has none yet, `fallback` takes its place, and the rest is skipped.
allow_config_folder() {
  local must_exist=$2
  config=$1 fallback=$3
  [[ $must_exist ]] && mkdir -p -- "$config"
  [[ -d $config ]] && emit write "$config" && return
  [[ ${HOME%/} ]] && emit write "$config" "$fallback"
  config=
}

# Makes one that is missing, with content that changes nothing, so that it can be mounted. Since it
# was always there for a step, a link in its place is the user's.
reserve_setting() {
  [[ $config ]] || return
  local path=$config/${1%/} entries
  if [[ -L $path ]]; then
    watch "$path"
    emit read "$(realpath -m -- "$path")"
  elif [[ $1 == */ ]]; then
    mkdir -p -- "$path"
    entries=("$path"/*)
    # The CLI may want to fill an empty one, and can: for this step alone.
    if ((${#entries[@]})); then emit read "$path"; else emit hidden "$path"; fi
  else
    [[ -e $path ]] || (umask 077 && set -C && printf %s "$2" >"$path")
    emit read "$path"
  fi
}

protect_setting() { [[ $config ]] && protect "$config/$1"; }

# Settings name scripts beside them, and memory files import others.
protect_loose_files() {
  [[ $config ]] || return
  local file
  for file in "$config"/*.{md,sh,py,js,mjs,ts}; do [[ -L $file ]] || emit read "$file"; done
}

# The user's running sessions execute what is in it, so a step gets its own.
hide_folder() { [[ $config && ! -L $config/$1 ]] && mkdir -p -- "$config/$1" && emit hidden "$config/$1"; }

# Each folder that Claude Code has worked in has conversations and a memory here. A step sees only
# those of its own folder, since it could start a memory for any other.
allow_claude_project() {
  [[ $config ]] || return
  local name entries
  name=$(realpath -m -- "$1")
  # One dash for each character, not for each byte.
  name=${name//[$'\x80'-$'\xbf']/}
  name=${name//[^a-zA-Z0-9]/-}
  local own=$config/projects/${name:0:200}
  mkdir -p -- "$own/memory"
  emit write "$config/projects" "$fallback"
  [[ -L $own || -L $own/memory ]] && return
  emit write "$own"
  entries=("$own"/memory/*)
  if ((${#entries[@]})); then emit read "$own/memory"; else emit hidden "$own/memory"; fi
}

# After the step

# Renames what the step put at a watched path, and puts back the link that was there.
undo() {
  local suffix=$1 kind=$2 path=$3 target=$4
  case $kind in
    absent) [[ -e $path || -L $path ]] || return ;;
    no_link) [[ -L $path ]] || return ;;
    link) [[ $(readlink -- "$path") == "$target" ]] && return ;;
  esac
  [[ -e $path || -L $path ]] && mv -T -- "$path" "$path$suffix"
  [[ $kind == link ]] && ln -s -- "$target" "$path"
  emit undone "$path"
}
