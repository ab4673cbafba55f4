#!/bin/sh
# Prints a weak definition for every call in the preprocessed cuda.h on its input. See lacking.c.
set -eu

echo 'int rk_lacking_call(const char *name);'
tr '\n' ' ' | grep -oE 'CUresult +cu[A-Z][A-Za-z0-9_]*' | sed 's/.* //' | sort -u |
	sed 's/.*/__attribute__((weak, section("rk_stand_ins"))) int &(void) { return rk_lacking_call("&"); }/'
