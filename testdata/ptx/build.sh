#!/bin/sh
# Compiles the given .cu files of this folder, or all of them, to PTX that names no path of this machine.
# Afterwards, `go test ./cmd/ptxemu -update` rewrites the .want files.
set -eu
cd "$(dirname "$0")"
[ $# -gt 0 ] || set -- *.cu
for source; do
    ptx=${source%.cu}.ptx
    "${NVCC:-nvcc}" -ptx -arch=sm_90 -lineinfo "$source" -o "$ptx"
    sed -i -e "s|\"$PWD/|\"|" -e 's|"/[^"]*/include/|"cuda/include/|' "$ptx"
done
