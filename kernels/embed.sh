#!/bin/sh
# embed.sh NAME prints C that defines its input as a string, without the lines that start with //.
set -eu

echo "const char $1[] ="
sed -e '/^\/\//d' -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/'
echo ';'
