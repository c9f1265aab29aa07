#!/bin/sh
# Usage: examples/curl.sh [server URL [root key]]
set -eu
queue="${1:-http://localhost:5672}/example-curl"
key="${2:-SAS_KEY_VALUE}"

expiry=$(($(date +%s) + 3600))
signature=$(printf 'localhost\n%s' "$expiry" | openssl dgst -sha256 -hmac "$key" -binary | base64 |
  sed 's/+/%2B/g; s/\//%2F/g; s/=/%3D/g')
token="SharedAccessSignature sr=localhost&sig=$signature&se=$expiry&skn=RootManageSharedAccessKey"
call() { curl --silent --show-error --fail -H "Authorization: $token" "$@"; }

call -X PUT "$queue" -o /dev/null -d '<entry xmlns="http://www.w3.org/2005/Atom"><content type="application/xml">
  <QueueDescription xmlns="http://schemas.microsoft.com/netservices/2010/10/servicebus/connect"/></content></entry>'

call "$queue/messages" -H 'Content-Type: text/plain' -H 'Region: "EU"' -d 'Hello from curl'

reply=$(call -X POST "$queue/messages/head?timeout=5" --include | tr -d '\r')
echo "Received: $(echo "$reply" | tail -n 1)"
call -X DELETE "$(echo "$reply" | sed -n 's/^Location: //p')"

call -X DELETE "$queue"
