#!/bin/sh
# Prints the chart with its default values, as plain manifests.
set -eu
chart=$(helm template shoal "$(dirname "$0")/helm/shoal" --namespace shoal-system)
cat <<END
# Made by \`make manifests\` from deploy/helm/shoal. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: shoal-system
END
printf '%s\n' "$chart" | sed '/^$/d'
