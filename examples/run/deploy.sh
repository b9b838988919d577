#!/bin/sh
# Plans, and applies the plan once it is approved. examples/opentofu does so with a real plan.
set -eu

echo "replicas = ${1:-3}" > plan

countersign run --target production --attach plan -- cp plan deployed

echo "Deployed: $(cat deployed)"
