{{- if .Values.userRoles.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-view
  labels:
    {{- include "shoal.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: {{ .Values.userRoles.aggregate | quote }}
rules:
  - {apiGroups: [shoal.dev], resources: [shoaljobs], verbs: [get, list, watch]}
  - {apiGroups: [shoal.dev], resources: [shoaljobs/status, shoaljobs/scale], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-edit
  labels:
    {{- include "shoal.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: {{ .Values.userRoles.aggregate | quote }}
rules:
  - apiGroups: [shoal.dev]
    resources: [shoaljobs]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - {apiGroups: [shoal.dev], resources: [shoaljobs/scale], verbs: [get, update, patch]}
  - {apiGroups: [shoal.dev], resources: [shoaljobs/status], verbs: [get]}
{{- end }}
