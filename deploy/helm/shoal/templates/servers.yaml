{{- range $key, $server := .Values.servers }}
{{- $name := print $key "-serve" }}
{{- $namespace := $server.namespace | default $.Release.Namespace }}
{{- $selector := dict "app.kubernetes.io/name" "shoal-serve" "app.kubernetes.io/instance" $name }}
{{- if and $server.follow $server.checkpoint }}
{{- fail (printf "servers.%s: give follow or checkpoint, not both" $key) }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels:
    {{- toYaml $selector | nindent 4 }}
spec:
  selector:
    {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels:
    {{- toYaml $selector | nindent 4 }}
spec:
  replicas: {{ dig "replicas" 1 $server }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict) $selector ($server.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $server.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        {{- /* Its image may name no user, and OpenShift assigns its own. */}}
        {{- $user := ternary (dict) (dict "runAsUser" 65532 "runAsGroup" 65532) ($.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
        {{- $server.podSecurityContext | default (merge (dict) $.Values.podSecurityContext $user) | toYaml | nindent 8 }}
      {{- with pick $server "serviceAccountName" "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      volumes:
        - {name: shoal-scratch, emptyDir: {}}
        {{- with $server.tlsSecret }}
        - {name: shoal-tls, secret: {secretName: {{ . | quote }}}}
        {{- end }}
        {{- with $server.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      containers:
        - name: shoal
          image: {{ $server.image | default (include "shoal.image" $) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [shoal, serve]
          args:
            - {{ $server.run | quote }}
            - --listen=:8080
            {{- if eq (toString $.Values.logFormat) "json" }}
            - --log-format=json
            {{- end }}
            - --threads={{ $server.threads | default 1 }}
            {{- /* The Service takes a moment to notice that a pod is going. */}}
            - --linger=5
            {{- if $server.follow }}
            - --follow
            {{- end }}
            {{- if $server.tokenSecret }}
            - --require-token
            {{- end }}
            {{- if $server.tlsSecret }}
            - --tls=/var/run/shoal-tls
            {{- end }}
            {{- with $server.checkpoint }}
            - --checkpoint={{ kindIs "string" . | ternary . (int64 .) }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          {{- $env := $server.env | default list }}
          {{- with $server.tokenSecret }}
          {{- $env = append $env (dict "name" "SHOAL_TOKEN" "valueFrom" (dict "secretKeyRef" (dict "name" . "key" "token"))) }}
          {{- end }}
          {{- with $env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with pick $server "resources" "envFrom" }}
          {{- toYaml . | nindent 10 }}
          {{- end }}
          volumeMounts:
            {{- /* PyTorch wants somewhere to write. */}}
            - {name: shoal-scratch, mountPath: /tmp}
            {{- if $server.tlsSecret }}
            - {name: shoal-tls, mountPath: /var/run/shoal-tls, readOnly: true}
            {{- end }}
            {{- with $server.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- end }}
