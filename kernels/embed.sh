#!/bin/sh
# embed.sh NAME FILE.ptx prints C that defines the PTX, lowered to sm_60, as a string.
set -eu

echo "const char $1[] ="
sed -f "$(dirname "$0")/lower.sed" -e '/^\/\//d' -e 's/[\\"]/\\&/g' -e 's/.*/"&\\n"/' "$2"
echo ';'
