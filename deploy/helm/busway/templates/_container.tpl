{{/* The container of a node. It takes a dict of `top`, the chart's context, and `role`. */}}
{{- define "busway.container" -}}
{{- $values := .top.Values -}}
{{- $own := get $values .role -}}
{{- $secret := include "busway.secretName" .top -}}
{{- $repository := required "Give image.repository: build the Dockerfile and push it to a registry of yours." $values.image.repository -}}
name: busway
image: {{ printf "%s:%s" $repository ($values.image.tag | default .top.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
args:
  - serve
  - --role={{ .role }}
  - --node-id=$(POD_NAME)
  - {{ printf "--host=%s" $values.listen.host | quote }}
  - --port={{ int $values.listen.port }}
  - --peer-port={{ int $values.listen.peerPort }}
  - --peer-address=$(POD_IP)
  {{- range include "busway.hostnames" .top | splitList " " }}
  - {{ printf "--hostname=%s" . | quote }}
  {{- end }}
  {{- if $values.tls.existingSecret }}
  - --tls-cert=/etc/busway/tls/tls.crt
  - --tls-key=/etc/busway/tls/tls.key
  {{- end }}
  {{- if eq .role "gateway" }}
  - --public-address=wss://$(POD_NAME).{{ include "busway.relayDomain" .top }}:{{ int $values.relays.port }}
  - --stop-notice-ms={{ int $own.stopNoticeMs }}
  - --stop-grace-ms={{ int $own.stopGraceMs }}
  {{- end }}
env:
  - name: POD_NAME
    valueFrom: { fieldRef: { fieldPath: metadata.name } }
  - name: POD_IP
    valueFrom: { fieldRef: { fieldPath: status.podIP } }
  - name: BUSWAY_STORE
    valueFrom: { secretKeyRef: { name: {{ quote $secret }}, key: store } }
  {{- if eq .role "gateway" }}
  - name: BUSWAY_ROOT_KEY
    valueFrom: { secretKeyRef: { name: {{ quote $secret }}, key: root-key } }
  {{- else }}
  - name: BUSWAY_MESSAGING_STORE
    valueFrom: { secretKeyRef: { name: {{ quote $secret }}, key: messaging-stores } }
  {{- end }}
  {{- with concat $values.env $own.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
ports:
  - { name: client, containerPort: {{ int $values.listen.port }} }
  - { name: peer, containerPort: {{ int $values.listen.peerPort }} }
# /health is 503 while a database is away, which no restart would mend, so only readiness asks it.
startupProbe:
  httpGet: { path: /$live, port: client }
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 300
livenessProbe:
  httpGet: { path: /$live, port: client }
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 3
readinessProbe:
  httpGet: { path: /health, port: client }
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 2
resources: {{ toJson $own.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- $mounts := $values.volumeMounts }}
{{- if $values.tls.existingSecret }}
{{- $mounts = append $mounts (dict "name" "busway-tls" "mountPath" "/etc/busway/tls" "readOnly" true) }}
{{- end }}
volumeMounts: {{ toJson $mounts }}
{{- end -}}
