{{- with .Values.secrets }}
{{- if .existing }}
{{- if or .rootKey .store .messagingStores }}
{{- fail "Give secrets.existing, or secrets.rootKey and the stores, but not both." }}
{{- end }}
{{- else }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "busway.secretName" $ }}
  labels: {{- include "busway.labels" $ | nindent 4 }}
data:
  {{- /* The chart makes up no key: one that changed at each rendering would replace the unit's. */}}
  root-key: {{ required "Give secrets.rootKey (openssl rand -base64 32), or secrets.existing." .rootKey | b64enc | quote }}
  store: {{ required "Give secrets.store, the URL of the gateway store, or secrets.existing." .store | b64enc | quote }}
  {{- $stores := list }}
  {{- range $name, $url := .messagingStores }}
  {{- $stores = append $stores (printf "%s=%s" $name $url) }}
  {{- end }}
  messaging-stores: {{ join " " $stores | b64enc | quote }}
{{- end }}
{{- end }}
