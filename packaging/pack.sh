#!/bin/bash
# pack.sh BUILD PACKAGE... packs BUILD/portable, with the licences of these conda packages, into a
# tarball that runs wherever it is unpacked. `./dev dist` calls it.
set -euo pipefail

build=$1
shift
source=$(dirname "$0")/..
tools=$build/cuda-12
name=rekern-$(sed -n 's/^VERSION = //p' "$build/portable/Makefile")-linux-x86_64
top=$build/dist/$name
kit=$top/lib/rekern/selftest
docs=$top/share/doc/rekern
newest_glibc=2.31
most_bytes=30000000

fail() {
	echo "pack: $*" >&2
	exit 1
}

# own FILE RPATH strips one of our files, and makes it forget where it was built.
own() {
	strip "$1"
	"$tools/bin/patchelf" --set-rpath "$2" "$1"
}

# shellcheck disable=SC2016 # $ORIGIN is for the loader
install_programs() {
	local file
	make -s -C "$build/portable" install DESTDIR="$top" prefix= >/dev/null
	own "$top/bin/rekern" '$ORIGIN/../lib/rekern'
	for file in "$top"/lib/rekern/*/*; do
		[ ! -x "$file" ] || [ -d "$file" ] || own "$file" '$ORIGIN'
	done
	own "$top/lib/librekern.so.0" '$ORIGIN'
	for file in $(ldd "$build/portable/bin/rekern" | grep -o "$tools/lib/[^ ]*"); do
		cp -L "$file" "$top/lib/rekern"
		own "$top/lib/rekern/${file##*/}" '$ORIGIN'
	done
	cp -L "$tools/lib/libcudart.so.12" "$build/cuda-11/nvidia/cuda_runtime/lib/libcudart.so.11.0" "$kit"
}

install_documents() {
	local package folder
	mkdir -p "$docs/doc" "$docs/licences/cuda-runtime-11"
	cp "$source/README.md" "$docs"
	cp "$source"/doc/*.{md,png} "$docs/doc"
	cp "$build"/cuda-11/nvidia_cuda_runtime_cu11-*/License.txt "$docs/licences/cuda-runtime-11"
	mkdir "$docs/licences/inih"
	cp /usr/share/doc/libinih-dev/copyright "$docs/licences/inih"
	for package; do
		folder=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$tools/conda-meta/$package"-[0-9]*.json)
		cp -r "$folder/info/licenses" "$docs/licences/$package" ||
			fail "micromamba's cache has lost $package; remove $tools, and run this again"
	done
}

check_glibc() {
	local needed
	needed=$(find "$top/bin" "$top/lib" -type f ! -name '*.ptx' ! -name '*.py*' ! -name py.typed ! -name '*.pc' -exec objdump -p {} + |
		sed -n 's/.* GLIBC_\([0-9.]*\)$/\1/p' | sort -V | tail -n 1)
	printf '%s\n' "$needed" $newest_glibc | sort -VC || fail "it needs glibc $needed"
}

rm -rf "$build/dist"
install_programs
install_documents "$@"
check_glibc
tar -C "$build/dist" --owner=0 --group=0 -czf "$top.tar.gz" "$name"
[ "$(stat -c %s "$top.tar.gz")" -lt $most_bytes ] || fail "it is over 30 MB"
echo "$top.tar.gz"
