{{- define "shoal.jobRules" }}
# It patches a job to scale it, and deletes it when its time to live is up.
- {apiGroups: [shoal.dev], resources: [shoaljobs], verbs: [list, watch, patch, delete]}
- {apiGroups: [shoal.dev], resources: [shoaljobs/status], verbs: [patch]}
# Some clusters ask for this before they allow blockOwnerDeletion.
- {apiGroups: [shoal.dev], resources: [shoaljobs/finalizers], verbs: [update]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
- {apiGroups: [""], resources: [services, secrets], verbs: [get, create, delete]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, create, patch, delete]}
# Where this policy is, each job needs one of its own.
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], resourceNames: [shoal-jobs], verbs: [get]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}

{{- define "shoal.electionRules" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "shoal.operator" . }}]
  verbs: [get, update]
{{- end }}

{{- $operator := include "shoal.operator" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $operator }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "shoal.labels" . | nindent 4 }}
{{ include "shoal.grant" (list . (print $operator "-election") .Release.Namespace (include "shoal.electionRules" .)) }}
{{- range .Values.namespaces | default (list "") }}
{{ include "shoal.grant" (list $ $operator . (include "shoal.jobRules" $)) }}
{{- end }}
