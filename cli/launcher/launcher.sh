# Runs the bundle $bundle under the Deno $deno, granted only what this command line needs.
# The build fills in the words between at signs.
export DENO_NO_UPDATE_CHECK=1

# In a project's root, with no config and no word that can lead out of it, the defaults are right.
plain=
if { [ -e .git ] || [ -d .raymond ]; } && [ ! -e .raymond/config.toml ]; then plain=yes; fi
for word in "$@"; do
  case $word in
    *..* | /* | *=/* | . | ./ | *=. | *.sh | *.md | --resume* | --claude*) plain= ;;
  esac
done

if [ "$plain" ]; then
  grants='@DEFAULT_GRANTS@'
else
  grants=$("$deno" run @RUN_FLAGS@ --allow-read --allow-env "$bundle" @GRANTS_QUESTION@ "$@" </dev/null) || exit
fi
eval "set -- $grants \"\$bundle\" \"\$@\""
exec "$deno" run @RUN_FLAGS@ "$@"
