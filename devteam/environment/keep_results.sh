# Ends the making of a layer. What fetching and the set-up command have left in the working folder and at home goes into
# the layer's overlay, which each later run starts from. Packages are linked there, since they are too large to copy.
set -e
layer=$DEVTEAM_LAYER overlay=$DEVTEAM_LAYER/overlay
xargs -0 rm -f <.devteam-given
rm -rf .devteam-given /tmp/devteam
find . -name node_modules -prune -o -name __pycache__ -prune -exec rm -rf {} +

# Test runners write their caches into node_modules, so it must be a real folder. A link that is there already stays as it
# is: it may lead to another package of the workspace, whose files are those under test.
link_entries() {
  mkdir -p "$2"
  for entry in "$1"/* "$1"/.[!.]*; do
    name=${entry##*/}
    if [ -L "$entry" ]; then cp -P "$entry" "$2/$name"
    elif [ -e "$entry" ]; then
      case $name in
        .cache | .vite | go-build) ;;
        @*) (link_entries "$entry" "$2/$name") ;;
        .bin) cp -a "$entry" "$2/$name" ;;
        *) ln -s "$entry" "$2/$name" ;;
      esac
    fi
  done
}

find . -type d \( -name node_modules -o -name .venv \) -prune | while IFS= read -r folder; do
  kept=$layer/project/${folder#./}
  mkdir -p "${kept%/*}"
  mv "$folder" "$kept"
  link_entries "$kept" "$folder"
done
link_entries "$layer/home" "$overlay/tmp"
if [ -d "$layer/home/.cache" ]; then link_entries "$layer/home/.cache" "$overlay/tmp/.cache"; fi

find . -mindepth 1 -depth -type d -exec rmdir {} + 2>/dev/null || true
find . -name node_modules -prune -o -name .venv -prune -o -name '*.egg-info' -prune -o -type f -print | head -n 1000
cd /
mv /sandbox/app "$overlay/app"
chmod -R a+rX "$layer"
