# Makes a process group for one step and reports its number, as the first line of stderr. The
# group's leader waits for its orders on stdin and becomes the step; this shell stays behind to
# pass on the exit status. gate_orders.ts writes the orders and keeps `_ray_*` free for us.

exec 3<&0 4>&2 </dev/null 2>/dev/null

become_step() {
  while read -r -d '' <&3 || exit; [ -n "$REPLY" ]; do set -- "$@" "${REPLY:1}"; done

  cd -- "$1" || refuse no_folder
  unset -v OLDPWD
  _ray_path=$PATH
  while shift; [ "$1" != -- ]; do
    case $1 in
      :*) _ray_delicate+=("${1:1}") ;;
      *=*) export "$1" ;;
      *) unset -v "$1" ;;
    esac
  done
  shift

  find_program "$1" || refuse no_program
  exec <&3 2>&4 3<&- 4>&-
  [ ${#_ray_delicate[@]} = 0 ] && exec -a "$1" "$_ray_program" "${@:2}"
  exec /usr/bin/env -- "${_ray_delicate[@]}" "$_ray_program" "${@:2}"
}

# Ray's own PATH comes second, so that a step variable named PATH cannot hide bash.
find_program() {
  local IFS=: _ray_folder _ray_folders=$PATH:$_ray_path
  [[ $1 == */* ]] && _ray_folders=.
  for _ray_folder in $_ray_folders; do
    [[ $1 == */* ]] && _ray_program=$1 || _ray_program=$_ray_folder/$1
    [[ -f $_ray_program && -x $_ray_program ]] && return
  done
  return 1
}

refuse() {
  printf '\0%s' "$1" >&4
  exit 1
}

# This shell is in ray's group, and must outlive a signal to it. The step would inherit an ignored
# signal but not a handler, so they are only ignored after the fork.
trap : INT TERM HUP QUIT
set -fm
become_step &
# Under job control, `wait` would also return when the step is merely suspended.
set +m
trap '' INT TERM HUP QUIT
echo $! >&4
exec >&- 3<&- 4>&-
wait $!
