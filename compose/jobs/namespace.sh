# Creates the namespace if it is missing, and exits once it is usable.
set -eu

# Temporal's port opens before it is ready, and a new namespace takes a few seconds to propagate.
for _ in $(seq 60); do
  temporal workflow count >/dev/null 2>&1 && exit 0
  temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 336h || true
  sleep 2
done
echo "The namespace $TEMPORAL_NAMESPACE did not become usable." >&2
exit 1
