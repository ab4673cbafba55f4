#!/bin/sh
# embed.sh NAME FILE.ptx prints C that defines the PTX as a string. nvcc 13 cannot target anything
# older than sm_75, so the header is lowered to what a Pascal card and its drivers accept.
set -eu

echo "const char $1[] ="
sed -e 's/^\.version .*/.version 6.3/' -e 's/^\.target .*/.target sm_60/' \
	-e '/^\/\//d' -e 's/[\\"]/\\&/g' -e 's/.*/"&\\n"/' "$2"
echo ';'
