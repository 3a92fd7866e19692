#!/bin/sh
# Prints the chart with its default values, as plain manifests.
set -eu
cat <<END
# Made by \`make manifests\` from deploy/helm/shoal. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: shoal-system
END
helm template shoal "$(dirname "$0")/helm/shoal" --namespace shoal-system | sed '/^$/d'
