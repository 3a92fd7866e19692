{{/* A list of the root, the name's end, and the spec, whose endpoints still lack their interval. */}}
{{- define "shoal.podMonitor" }}
{{- $root := index . 0 }}
{{- $spec := index . 2 | fromYaml }}
{{- range $spec.podMetricsEndpoints }}
{{- $_ := set . "interval" ($root.Values.podMonitor.interval | default "15s") }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $root.Release.Name }}-{{ index . 1 }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- merge (include "shoal.labels" $root | fromYaml) ($root.Values.podMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}

{{- define "shoal.operatorPods" }}
selector:
  matchLabels:
    {{- include "shoal.selector" . | nindent 4 }}
podMetricsEndpoints:
  - port: http
{{- end }}

{{- define "shoal.jobPods" }}
namespaceSelector:
  {{- if .Values.namespaces }}
  matchNames: {{ toJson .Values.namespaces }}
  {{- else }}
  any: true
  {{- end }}
selector:
  matchExpressions:
    - {key: shoal.dev/job, operator: Exists}
podMetricsEndpoints:
  {{- /* The master's port, and that of the others. A user's sidecar may have such ports too. */}}
  {{- range list "http" "metrics" }}
  - port: {{ . }}
    relabelings:
      - {action: keep, sourceLabels: [__meta_kubernetes_pod_container_name], regex: shoal}
      - {sourceLabels: [__meta_kubernetes_pod_label_shoal_dev_job], targetLabel: shoal_job}
      - {sourceLabels: [__meta_kubernetes_pod_label_shoal_dev_role], targetLabel: role}
      - {sourceLabels: [__meta_kubernetes_pod_label_shoal_dev_member], targetLabel: member}
  {{- end }}
{{- end }}

{{- define "shoal.serverPods" }}
{{- $names := list }}
{{- $namespaces := list }}
{{- range $key, $server := .Values.servers }}
{{- $names = append $names (print $key "-serve") }}
{{- $namespaces = append $namespaces ($server.namespace | default $.Release.Namespace) }}
{{- end }}
namespaceSelector:
  matchNames: {{ uniq $namespaces | toJson }}
selector:
  matchLabels: {app.kubernetes.io/name: shoal-serve}
  matchExpressions:
    - {key: app.kubernetes.io/instance, operator: In, values: {{ toJson $names }}}
podMetricsEndpoints:
  - port: http
    relabelings:
      - {sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_instance], targetLabel: server}
{{- end }}

{{- if (.Values.podMonitor).enabled }}
{{- include "shoal.podMonitor" (list . "operator" (include "shoal.operatorPods" .)) }}
{{- include "shoal.podMonitor" (list . "jobs" (include "shoal.jobPods" .)) }}
{{- if .Values.servers }}
{{- include "shoal.podMonitor" (list . "servers" (include "shoal.serverPods" .)) }}
{{- end }}
{{- end }}
