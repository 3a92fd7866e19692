{{- define "shoal.policyRules" }}
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, create, delete]}
{{- end }}

{{- /* A rule with an empty `from` would admit everybody, so it is left out. */}}
{{- $policy := .Values.networkPolicy | default dict }}
{{- if $policy.enabled }}
{{- $namespaces := $policy.namespaces | default .Values.namespaces }}
{{- if not $namespaces }}
{{- fail "networkPolicy.namespaces: list the namespaces that jobs run in" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "shoal.operator" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "shoal.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "shoal.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- with $policy.metricsFrom }}
  ingress:
    - from: {{ toJson . }}
      ports: [{port: 8080}]
  {{- end }}
{{- range $namespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  # The operator looks for this name, and then gives each job a policy for its own pods.
  name: shoal-jobs
  namespace: {{ . | quote }}
  labels:
    {{- include "shoal.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchExpressions: [{key: shoal.dev/job-uid, operator: Exists}]
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ $.Release.Namespace | quote }}}
          podSelector:
            matchLabels:
              {{- include "shoal.selector" $ | nindent 14 }}
      ports: [{port: 8080}]
    {{- with $policy.restFrom }}
    - from: {{ toJson . }}
      ports: [{port: 8080}]
    {{- end }}
    {{- with $policy.metricsFrom }}
    - from: {{ toJson . }}
      ports: [{port: 8080}, {port: 8082}]
    {{- end }}
{{ include "shoal.grant" (list $ (print (include "shoal.operator" $) "-policies") . (include "shoal.policyRules" $)) }}
{{- end }}
{{- end }}
