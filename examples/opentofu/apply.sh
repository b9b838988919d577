#!/bin/sh
# Applies a saved plan once it is approved. Arguments are further options of `countersign run`.
#
#   tofu init
#   tofu plan -out tfplan -var replicas=5
#   ./apply.sh
#
# To resume, run only this script: a saved plan holds a timestamp, so a new one needs a new approval.
set -eu

# Rendered from the saved plan, so that reviewers read the plan that is applied.
tofu show -no-color tfplan > plan.txt

exec countersign run --target production --title "Apply the OpenTofu plan" \
  --file tfplan --attach plan.txt "$@" -- tofu apply -no-color tfplan
