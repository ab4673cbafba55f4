#!/bin/bash
# Usage: seeds.sh TARGET BUILD
# Fills the current folder with first inputs for a target. One without a case starts from its corpus.
set -euo pipefail

source=$(dirname "$0")/../..

# Each fenced block of a page.
examples_in() {
	awk '/^```/ { inside = !inside; count += inside; next } inside { print > ("example-" count) }' "$1"
}

case $1 in
rules) examples_in "$source/doc/rules.md" ;;
esac
