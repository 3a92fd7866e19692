# The operator's image, and that of every job that names none.
image:
  repository: shoal
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# For the operator's pods. A job names its own, in its own namespace.
imagePullSecrets: []

# The namespaces whose jobs are run. Empty means all. With a list, the operator has rights in those
# alone.
namespaces: []

# One acts and the others stand by, on other nodes. Running jobs need none until a pod is lost.
replicas: 1

crd:
  # Where several releases share a cluster, leave this on in one of them.
  install: true

userRoles:
  # The ClusterRoles RELEASE-view and RELEASE-edit.
  create: true
  # Adds them to the built-in roles view, edit and admin.
  aggregate: true

# Closes the ports of the operator and of jobs, where the cluster's network enforces policies. A job's
# pods still reach each other, and the operator its master.
networkPolicy:
  enabled: false
  # The namespaces of jobs, which must exist. Empty means those of `namespaces`.
  namespaces: []
  # Who may reach masters' REST, as in a policy's `from`.
  restFrom: []
  # Who may scrape the operator and jobs' pods. A master's metrics share its REST port.
  metricsFrom: []
  #  - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}

resources:
  requests: {cpu: 20m, memory: 64Mi}

# It names no user, since the image does and OpenShift assigns its own.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
# These have the operator replaced a minute after its node is lost, rather than six.
tolerations:
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
affinity: {}

# Each runs `shoal serve` as the Deployment and the Service NAME-serve, on port 8080.
servers: {}
#  clicks:
#    run: /data/runs/clicks     # The job's output, or an export. Only this is required.
#    follow: true               # Or `checkpoint`. With neither, the final model.
#    namespace: default         # The release's, if unset.
#    replicas: 1
#    threads: 1
#    tokenSecret: ""            # A Secret whose key `token` callers must present.
#    tlsSecret: ""              # A Secret with tls.crt and tls.key.
#    image: ""                  # The one above, if unset. A torch model needs the Python image.
#    volumes: [{name: data, persistentVolumeClaim: {claimName: shoal-data}}]
#    volumeMounts: [{name: data, mountPath: /data, readOnly: true}]
#    # Also, as in a pod: resources, env, envFrom, serviceAccountName, imagePullSecrets,
#    # priorityClassName, nodeSelector, tolerations, affinity, podLabels, podAnnotations, and
#    # podSecurityContext, which is the operator's if unset.

# Of the operator and the servers: text or json.
logFormat: text

# For the Prometheus Operator, which must be installed: scrapes the operator and every job's pods.
podMonitor:
  enabled: false
  interval: 15s
  # Those by which your Prometheus selects its PodMonitors.
  labels: {}

# A ConfigMap with a dashboard, for Grafana's sidecar to find.
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
