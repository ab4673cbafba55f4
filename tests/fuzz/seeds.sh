#!/bin/bash
# Usage: seeds.sh TARGET BUILD
# Fills the current folder with first inputs for a target. One without a case starts from its corpus.
set -euo pipefail

source=$(dirname "$0")/../..
build=$2
read -ra nvcc < <(sed -n 's/^NVCC\(FLAGS\)\? = //p' "$build/Makefile" | xargs)

# Each fenced block of a page.
examples_in() {
	awk '/^```/ { inside = !inside; count += inside; next } inside { print > ("example-" count) }' "$1"
}

# The strings in a folder's tests, with C's own joining done.
strings_of_tests() {
	strings -n 12 "$build/tests/$1"/*.o
}

# compile FILE [OPTION]...
compile() {
	"${nvcc[@]}" -Wno-deprecated-gpu-targets -o "$@" "$source/fixtures/module.cu"
}

# Each line of the input is a pattern of tests/speed/logs.c, for a run that slows down half-way.
write_logs() {
	awk '{
		for (step = 1; step <= 24; step++) {
			seconds = step <= 12 ? 0.9 : 1.2
			value["n"] = step; value["r"] = 1000 / seconds; value["s"] = seconds
			value["m"] = 1000 * seconds; value["e"] = step * seconds; value["l"] = 2 / step
			value["t"] = sprintf("23:59:%02d.125", step * seconds); value["k"] = seconds "s"
			line = $0
			for (letter in value)
				gsub("[$]" letter, value[letter], line)
			if (step == 1 && line ~ /^[0-9]+,/)
				print "step,loss,samples/s" > ("log-" NR)
			print line > ("log-" NR)
		}
	}'
}

write_modules() {
	make -s -C "$build" tests/fuzz/seeder >/dev/null
	strings_of_tests cpu | grep '[a-z][.][a-z].*; *$' |
		"$build/tests/fuzz/seeder" "$build"/fixtures/{causes,faulty,healthy,language,textures,tile}
}

# pair NAME WORDS OPTION COMMAND... records a command, and again with WORDS. Each of $verbs picks a verb.
pair() {
	local run verb record=("$build/bin/rekern" record --device cpu --seeds none "$3")
	for run in "a" "b $2"; do
		read -ra run <<<"$run"
		env -i PATH="$build/tests/programs:$build/fixtures" "${record[@]}" -o "${run[0]}" -- \
			"${@:4}" "${run[@]:1}" >/dev/null 2>&1
	done
	for verb in "${verbs[@]}"; do
		cat a b <(printf %s "$verb") >"$1-$verb"
	done
	rm a b
}

write_traces() {
	local verbs=("$@")
	make -s -C "$build" tests/programs/stepper >/dev/null
	pair kernels "-w 1 -d 1e-6" --level=full stepper kernels -n 2 -s 64 -f
	pair ops "-w 1 -d 1e-6" --level=full stepper ops -n 2 -s 64 -e
	pair kernel-summaries "-w 1" --level=summary stepper kernels -n 2 -s 64 -f
	pair op-summaries "-n 3" --level=summary stepper ops -n 2 -s 64
	pair more-kernels "-n 3" --level=full stepper kernels -n 2 -s 64 -e
	pair times "-n 9" --level=timing stepper kernels -n 6 -s 64
}

case $1 in
cubin)
	compile plain.cubin -arch=sm_75 -cubin
	compile new.cubin -arch=sm_90 -cubin -rdc=true
	compile lines.cubin -arch=sm_80 -cubin -lineinfo
	compile object.o -arch=compute_80 -dc
	;;
executor) write_modules ;;
fatbin)
	cp "$build"/fixtures/module*.{fatbin,cubin,ptx} .
	compile raw.fatbin -arch=compute_80 -fatbin -Xfatbin -compress=false
	;;
logs) strings_of_tests speed | grep '[$][nrsmeltk]' | write_logs ;;
ptx)
	write_modules
	compile lines.ptx -arch=compute_80 -ptx -lineinfo
	;;
rules) examples_in "$source/doc/rules.md" ;;
trace) write_traces {A..K} ;;
verdict) write_traces {A..E} ;;
esac
