{{- $name := include "busway.name" . }}
{{- $volumes := .Values.volumes }}
{{- with .Values.tls.existingSecret }}
{{- $volumes = append $volumes (dict "name" "busway-tls" "secret" (dict "secretName" .)) }}
{{- end }}
{{- range $role := list "broker" "gateway" }}
{{- $own := get $.Values $role }}
{{- $selector := set (include "busway.selector" $ | fromYaml) "app.kubernetes.io/component" $role }}
---
# Nodes store nothing. They are a StatefulSet for their names, which relays' addresses and premium namespaces rely on.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-{{ $role }}
  labels: {{- include "busway.labels" $ | nindent 4 }}
spec:
  serviceName: {{ $name }}-nodes
  replicas: {{ int $own.replicas }}
  # They start together. An upgrade still replaces one at a time.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- toYaml $selector | nindent 8 }}
      annotations:
        # Variables are read at the start, so a change of the chart's Secret must replace the pods.
        checksum/secrets: {{ toJson $.Values.secrets | sha256sum | quote }}
        {{- with $own.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      terminationGracePeriodSeconds: {{ include "busway.graceSeconds" $own }}
      automountServiceAccountToken: false
      # Those of a Service named busway would look like settings.
      enableServiceLinks: false
      securityContext: {{ toJson $.Values.podSecurityContext }}
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $own.nodeSelector }}
      tolerations: {{ toJson $own.tolerations }}
      affinity: {{ toJson $own.affinity }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
        {{- end }}
      volumes: {{ toJson $volumes }}
      containers:
        - {{ include "busway.container" (dict "top" $ "role" $role) | indent 10 | trim }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-{{ $role }}
  labels: {{- include "busway.labels" $ | nindent 4 }}
spec:
  maxUnavailable: {{ $own.maxUnavailable }}
  # Pods that wait for a database, as all do at a second site, must not hold a machine's drain up.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
{{- end }}
