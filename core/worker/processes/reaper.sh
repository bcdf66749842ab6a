# Follows groups.sh. Only ray holds the other end of stdin, so it closes however ray ends.

while read -r command group; do
  case $command in
    watch) watched[group]=$group ;;
    forget) unset "watched[group]" ;;
    kill) signal_groups KILL "$group" ;;
  esac
done
end_groups "${watched[@]}"
