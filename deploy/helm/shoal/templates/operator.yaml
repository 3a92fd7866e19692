apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "shoal.operator" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "shoal.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "shoal.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "shoal.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "shoal.operator" . }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "shoal.selector" . | nindent 14 }}
      containers:
        - name: operator
          image: {{ include "shoal.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [shoal, operator]
          args:
            - {{ print "--image=" (include "shoal.image" .) | quote }}
            - --lease={{ include "shoal.operator" . }}
            - --listen=:8080
            {{- if eq (toString .Values.logFormat) "json" }}
            - --log-format=json
            {{- end }}
            {{- with .Values.namespaces }}
            - --namespaces={{ join "," . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
