apiVersion: v2
name: shoal
description: The operator that runs ShoalJobs, for elastic training of models with huge embedding tables
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
