{{- $name := include "busway.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "busway.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "busway.selector" . | nindent 4 }}
    app.kubernetes.io/component: gateway
  ports:
    {{- range .Values.service.ports }}
    - { name: tcp-{{ int . }}, port: {{ int . }}, targetPort: client }
    {{- end }}
---
# Every node's address, for Prometheus, which is to see the unhealthy ones too.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-nodes
  labels: {{- include "busway.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "busway.selector" . | nindent 4 }}
  ports:
    - { name: client, port: {{ int .Values.listen.port }}, targetPort: client }
{{- range until (int .Values.gateway.replicas) }}
{{- $pod := printf "%s-gateway-%d" $name . }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $pod }}
  labels: {{- include "busway.labels" $ | nindent 4 }}
  annotations: {{ toJson $.Values.relays.annotations | replace "$(POD_NAME)" $pod }}
spec:
  type: {{ $.Values.relays.serviceType }}
  # A gateway that is stopping still has senders that wait for their listeners.
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: {{ $pod }}
  ports:
    - { name: tcp-relay, port: {{ int $.Values.relays.port }}, targetPort: client }
{{- end }}
