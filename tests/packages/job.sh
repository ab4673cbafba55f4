#!/bin/sh
# job.sh PYTHON does what a user does, with the rekern on the PATH and the fixtures that lie beside it.
set -eux

here=$PWD
mkdir "the demo"
cd "the demo"
"$here/demo.sh" "$here/render" "$here/causes"
cd "$here"

cat >train.py <<EOF
import torch
model = torch.nn.Linear(4, 1)
model(torch.randn(8, 4)).square().mean().backward()
EOF
rekern record -o "my ops.rekern" -- "$1" train.py
rekern check "my ops.rekern" -o "my run.rekern" -- "$1" train.py
rekern replay "my ops.rekern" --python "$1" --device cpu --json | grep '"verdict": "identical"'
rekern report "my ops.rekern" "my run.rekern" --python "$1" -o "my issue.md"
grep identical "my issue.md"

rekern selftest --device cpu -o "my results"
