#!/bin/sh
# scenes.sh NAME [CARD] puts into the current folder what the manual's next commands take for granted.
# A page asks for it with <!-- scene NAME [CARD] -->. CARD is the emulated one that stands for cuda:0.
set -eu

# The tests of one run share the folder above their own.
cache=$(dirname "$PWD")/manual
export GIT_AUTHOR_NAME=Ada GIT_AUTHOR_EMAIL=ada@example.org
export GIT_COMMITTER_NAME=Ada GIT_COMMITTER_EMAIL=ada@example.org

commit() {
	git add "$2"
	git commit -qm "$1"
}

write_notes() {
	for note; do
		echo "$note" >>NOTES
		commit "$note" NOTES
	done
}

renderer() {
	cp "$FIXTURES/render" "$SOURCE"/fixtures/renderer/heart.pbm "$SOURCE"/fixtures/renderer/mesh.txt .
}

reference() {
	renderer
	rekern record --device cpu:a100 -o ref.rekern -- ./render heart.pbm mesh.txt
}

stale_mesh() {
	awk '{ for (i = 1; i <= NF; i++) $i *= 100; print }' "$SOURCE/fixtures/renderer/mesh.txt" >mesh.txt
}

# Leaves the maintainer nothing but the zip.
only_the_zip() {
	rm render heart.pbm mesh.txt ./*.rekern
}

# Each version of the library is compiled once, since nvcc is slow.
write_makefile() {
	cat >Makefile <<-EOF
		train: train.c build/libsmooth.so
		$(printf '\t')$CC -o train train.c -Lbuild -lsmooth -Wl,-rpath,'\$\$ORIGIN/build',--allow-shlib-undefined
		build/libsmooth.so: smooth.cu
		$(printf '\t')sh '$0' compile '$cache'
	EOF
}

compile() {
	built=$1/$(cksum <smooth.cu | tr ' ' -)
	# shellcheck disable=SC2086 # $NVCC has its flags
	[ -f "$built" ] || $NVCC -arch=compute_75 -cudart shared -shared -Xcompiler -fPIC -o "$built" smooth.cu
	mkdir -p build
	cp "$built" build/libsmooth.so
}

make_library() {
	git init -q -b main
	cp "$SOURCE/fixtures/library/smooth.cu" .
	sed 's/= smooth(values, .*)/= smooth(values, 85)/' "$SOURCE/fixtures/library/train.c" >train.c
	write_makefile
	commit "Add the library" .
	git tag v1.2
	write_notes "Say what it does" "Say how to build it"
	sed -i 's|rsqrtf(1 + |rsqrtf(1.002f + |' smooth.cu
	commit "Guard the root" smooth.cu
	write_notes "Thank the testers" "Mend a typo"
	make -s
	rekern record --device cpu:a100 -o ref.check.rekern -- ./train
	git checkout -q v1.2
	make -s
	rekern record --device cpu:a100 -o ref.rekern -- ./train
	rekern record --device cpu:a100 -o fast.rekern --level timing -- ./train
	cp fast.rekern slow.rekern
	rekern report ref.rekern ref.check.rekern --no-explain -o repro.zip
	training_log
}

# A repository at its good commit, built, with traces of both ends. This is the scene of every page
# that names none.
library() {
	if [ ! -d "$cache/lib" ]; then
		rm -rf "$cache"
		mkdir -p "$cache/new"
		(cd "$cache/new" && make_library)
		mv "$cache/new" "$cache/lib"
		ln -sfn manual/lib ../lib
	fi
	cp -a "$cache/lib/." .
}

references() {
	cp "$cache/lib/ref.rekern" "$cache/lib/repro.zip" .
}

# The figures are those of apache/mxnet, issue 223.
training_log() {
	printf '%s\n' 201.07 188.29 183.96 184.11 184.51 185.40 178.27 176.74 174.46 175.03 171.43 174.72 |
		awk '{ printf "INFO:root:Iter[0] Batch [%d]\tSpeed: %s samples/sec\n", 10 * NR, $1 }' >train.log
}

# A repository at its good commit. A later one gives a kernel half as much work again.
slowing() {
	git init -q -b main
	cp "$SOURCE/fixtures/slowing/laps.ptx" .
	printf '#!/bin/sh\nexec laps laps.ptx 40 10\n' >train
	chmod +x train
	echo 'train:' >Makefile
	commit "Add the kernels" .
	git tag v1.2
	sed -i "s|100; // spin's laps|150; // spin's laps|" laps.ptx
	commit "Spin for longer" laps.ptx
	write_notes "Mend a typo"
	git checkout -q v1.2
	training_log
}

newest_commit() {
	git checkout -q main
}

pytorch() {
	cat >train.py <<-EOF
		import torch
		model = torch.nn.Linear(4, 1)
		optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
		for _ in range(3):
		    model(torch.randn(8, 4)).square().mean().backward()
		    optimizer.step()
	EOF
}

"$@"
