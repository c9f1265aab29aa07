# No image is published. Build the Dockerfile, push it, and name it here.
image:
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Either name a Secret of your own, or give the three values and the chart makes one.
secrets:
  # Its keys are root-key, store and messaging-stores, which is "one=postgres://… two=postgres://…" or empty.
  existing: ""
  # openssl rand -base64 32
  rootKey: ""
  # The gateway store's URL.
  store: ""
  # URLs by name. With none, the gateway store holds the messages too.
  messagingStores: {}

# The names by which clients outside the cluster reach the Service. Names inside it need not be given.
hostnames: []

tls:
  # A Secret of type kubernetes.io/tls, which must also cover *.<relays.domain>. Default: the unit's local authority.
  existingSecret: ""

# What clients dial. SDKs use 5671 for messages and 443 for administration and relays.
service:
  type: ClusterIP
  ports: [5671, 443]
  annotations: {}

# A relay's listener must dial one particular gateway, so each has a Service of its own, named as its pod is.
# Listeners are sent to wss://<pod>.<domain>:<port>.
relays:
  # Default: <namespace>.svc, which serves listeners inside the cluster.
  domain: ""
  port: 443
  serviceType: ClusterIP
  # $(POD_NAME) stands for the gateway, as in external-dns.alpha.kubernetes.io/hostname: $(POD_NAME).relay.example.com
  annotations: {}

gateway:
  replicas: 2
  maxUnavailable: 1
  # How long a stopping gateway goes on accepting. It must outlast the time that your load balancer takes to notice.
  stopNoticeMs: 5000
  # How long its clients then have to finish. The pod's grace period follows from these two.
  stopGraceMs: 10000
  resources:
    requests: { cpu: 500m, memory: 512Mi }
  env: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

broker:
  replicas: 3
  maxUnavailable: 1
  resources:
    requests: { cpu: 500m, memory: 512Mi }
  env: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# For every node. Each flag of `busway serve` is a variable, such as { name: BUSWAY_HISTORY, value: 7d }.
env: []

# For every node, such as the certificates that a store's URL names.
volumes: []
volumeMounts: []

# Inside each pod. In a cluster with IPv6 addresses, the host is "::".
listen:
  host: 0.0.0.0
  port: 5671
  peerPort: 5680

# Set the three ids to null where the platform assigns them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  seccompProfile: { type: RuntimeDefault }
