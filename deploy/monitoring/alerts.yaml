# Give each unit, and each second site, a job of its own, whose name begins with "busway". The thresholds are starting points.
# Every gateway reports every entity, and every node the whole unit, so those series are combined by max or min.
groups:
  - name: busway
    rules:
      - alert: BuswayNodeNotScraped
        expr: up{job=~"busway.*"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Prometheus cannot scrape {{ $labels.instance }}
          description: It is down, or the token has expired. Prometheus's page of targets has the error.

      - alert: BuswayUnitNotScraped
        expr: max by (job) (up{job=~"busway.*"}) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No node of the unit can be scraped
          description: The unit is down, or the token has expired. No alert that needs its metrics can fire meanwhile.

      - alert: BuswayNodeUnreachable
        expr: min by (job, node) (busway_node_up) == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Other nodes do not hear {{ $labels.node }}
          description: See `busway status`. If the node is gone for good, run `busway status --forget`.

      - alert: BuswayContainersUnserved
        expr: max by (job) (busway_unserved_containers) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} containers have no broker"
          description: Their entities refuse all work. See `busway status`.

      - alert: BuswayStoreDown
        expr: min by (job, store) (busway_store_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No broker can use the store {{ $labels.store }}
          description: Its entities refuse all work. See its database, and the brokers' logs.

      - alert: BuswayStandbyBehind
        expr: max by (job, store) (busway_standby_lag_seconds) > 30
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The standby of {{ $labels.store }} is {{ $value | humanizeDuration }} behind
          description: Replication is slow or broken, or the first site has stopped committing. A promotion loses what has not arrived.

      - alert: BuswayStandbyDown
        expr: min by (job, store) (busway_standby_store_up) == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The standby of {{ $labels.store }} does not answer
          description: The second site could not take over. See that database.

      - alert: BuswayEntitiesNotListed
        expr: min by (job) (busway_namespace_listed) == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A gateway cannot list entities
          description: The gateway store may be down, in which case no definition can change and no node can start.

      - alert: BuswayEntitiesNotAnswering
        expr: count by (job, namespace) (max without (instance) (busway_entity_up) == 0)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} entities of {{ $labels.namespace }} do not answer"
          description: busway_entity_up says which. If all containers are served, look for damage in the brokers' logs.

      - alert: BuswayRequestsFailing
        expr: sum by (job) (rate(busway_refusals_total{kind=~"internal|timeout|serverBusy"}[5m])) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Requests fail through no fault of theirs
          description: See the gateways' logs. Throttling counts as serverBusy too.

      - alert: BuswayQuotaExceeded
        expr: sum by (job) (increase(busway_refusals_total{kind="quotaExceeded"}[5m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Requests are refused because something is full
          description: See busway_entity_size_bytes, and the namespaces' limits.

      - alert: BuswayAuthenticationFailing
        expr: sum by (job) (rate(busway_authentication_failures_total[5m])) > 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A client has a stale key, or is guessing
          description: "`busway audit` has its address."

      - alert: BuswayNamespaceThrottled
        expr: sum by (job, namespace) (rate(busway_throttled_total{outcome="refused"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.namespace }} is over its rate"
          description: See its limit in `busway namespace show`.

      - alert: BuswayMessagesDeadLettered
        expr: sum by (job, reason) (increase(busway_messages_dead_lettered_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Messages were dead-lettered as {{ $labels.reason }}
          description: busway_messages{state="dead_letter"} says where.

      - alert: BuswayMessagesExpiring
        expr: sum by (job) (increase(busway_messages_expired_total[15m])) > 0
        labels: { severity: info }
        annotations:
          summary: Messages expire unread
          description: busway_receivers says which entities have no receiver.

      - alert: BuswayLocksLost
        expr: sum by (job) (rate(busway_locks_lost_total[5m])) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Receivers are slower than their locks
          description: See their lock duration, renewal and prefetch.

      - alert: BuswayBacklogOld
        expr: max by (job, namespace, entity, subscription) (busway_oldest_message_age_seconds) > 600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A message has waited {{ $value | humanizeDuration }} in {{ $labels.entity }}{{ with $labels.subscription }}/{{ . }}{{ end }}
          description: See that entity's receivers.

      - alert: BuswaySendsSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(busway_send_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of sends take more than 250 ms
          description: If busway_commit_duration_seconds is slow too, see the database.

      - alert: BuswaySettlementsSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(busway_settlement_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of settlements take more than 250 ms
          description: If busway_commit_duration_seconds is slow too, see the database.
