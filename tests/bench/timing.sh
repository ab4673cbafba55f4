#!/bin/bash
# timing.sh KIT measures the host time that --level timing adds to a launch on the CPU device, with
# rekern on the PATH. KIT is the selftest's folder of programs.
set -euo pipefail

limit=5
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

result=$(rekern record --device cpu --level timing -o "$scratch/t.rekern" -- "$1/launch-cost")
read -r added alone <<<"$(tr -d '[],' <<<"$result")"
echo "TIMING is to add at most $limit us to a launch: it adds $added us to $alone us (emulated device)"
awk -v added="$added" -v limit="$limit" 'BEGIN { exit !(added <= limit) }'
