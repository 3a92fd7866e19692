{{- if (.Values.grafanaDashboard).enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "shoal.labels" . | fromYaml) (.Values.grafanaDashboard.labels | default (dict "grafana_dashboard" "1")) | toYaml | nindent 4 }}
data:
  shoal.json: |
    {{- .Files.Get "files/grafana-dashboard.json" | nindent 4 }}
{{- end }}
