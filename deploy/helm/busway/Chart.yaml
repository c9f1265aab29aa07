apiVersion: v2
name: busway
description: A scale unit of Busway, on PostgreSQL databases that you provide
type: application
version: 1.0.0
appVersion: 1.0.0
kubeVersion: ">=1.27.0-0"
