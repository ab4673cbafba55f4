#!/bin/sh
# Prints a weak definition for every call in the given cuda_runtime_api.h, so that a program which
# links to a call that we lack still starts, and is told the call's name if it uses it.
set -eu

echo 'int rk_lacking_call(const char *name);'
{
	sed -n 's/.*cudaError_t CUDARTAPI \(cuda[A-Za-z0-9_]*\) *(.*/\1/p' "$1"
	sed -n 's/.*__CUDART_API_PTSZ(\(cuda[A-Za-z0-9_]*\)).*/\1_ptsz/p' "$1"
	sed -n 's/.*__CUDART_API_PTDS(\(cuda[A-Za-z0-9_]*\)).*/\1_ptds/p' "$1"
} | sort -u | sed 's/.*/__attribute__((weak)) int &(void) { return rk_lacking_call("&"); }/'
