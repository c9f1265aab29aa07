{{/* A StatefulSet's name may have 52 characters, and "-gateway" is added to this. */}}
{{- define "busway.name" -}}
{{- $name := contains "busway" .Release.Name | ternary .Release.Name (printf "%s-busway" .Release.Name) -}}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,43}$" $name) -}}
{{- fail (printf "The release's name gives Services the name %q, which must begin with a letter and have no dot and at most 44 characters." $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "busway.selector" -}}
app.kubernetes.io/name: busway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "busway.labels" -}}
{{ include "busway.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "busway.secretName" -}}
{{ .Values.secrets.existing | default (include "busway.name" .) }}
{{- end -}}

{{- define "busway.relayDomain" -}}
{{ .Values.relays.domain | default (printf "%s.svc" .Release.Namespace) }}
{{- end -}}

{{/* Every node has the same names, whatever the number of gateways, so that the unit makes one authority. */}}
{{- define "busway.hostnames" -}}
{{- $own := list (printf "%s.svc" .Release.Namespace) (include "busway.relayDomain" .) -}}
{{ concat .Values.hostnames $own | uniq | join " " }}
{{- end -}}

{{/* A node gives up on a clean stop after 25 seconds, or 12 after a gateway's two waits. */}}
{{- define "busway.graceSeconds" -}}
{{ max 30 (add 15 (div (add (.stopNoticeMs | default 0) (.stopGraceMs | default 0) 999) 1000)) }}
{{- end -}}
