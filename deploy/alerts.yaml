# Prometheus alert rules. Scrape every node's admin port, in one job for each cluster whose name
# starts with "ferry". They have the conditions of "ferry status" and the console, and wait a while before they fire.
# Test changes with: promtool test rules deploy/alerts_test.yaml
groups:
  - name: ferry
    rules:
      - alert: FerryNoLeader
        expr: max by (job) (ferry_node_leader or 0 * up{job=~"ferry.*"}) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} serves no clients. Bring a majority of its nodes back."
      - alert: FerryNodeDown
        expr: up{job=~"ferry.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Restart or replace it."
      - alert: FerryNoSpareNode
        expr: >-
          ferry_cluster_reachable_voters <= floor(ferry_cluster_voters / 2) + 1
          and ferry_cluster_voters > 1 and ferry_node_leader == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} would stop if one more node failed. See ferry status."
      - alert: FerryNodeNotReady
        expr: ferry_node_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not a caught-up voter. Its /readyz says why."
      - alert: FerryReplicationLag
        expr: ferry_replication_lag_entries > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} is far behind the leader. Check its disk and network."
      - alert: FerryStandbyLag
        expr: max by (job, member) (ferry_standby_lag_seconds) > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The standby {{ $labels.member }} is over 30 s behind, and a forced promotion would lose that much."
      - alert: FerryFrequentElections
        expr: sum by (job) (increase(ferry_elections_total[15m])) > 6
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps holding elections. Check the network and the nodes' processors."
      - alert: FerrySlowDisk
        expr: histogram_quantile(0.99, rate(ferry_fsync_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs on {{ $labels.instance }} take over 100 ms, and confirmations wait for them."
      - alert: FerryDiskFilling
        expr: predict_linear(ferry_disk_free_bytes[30m], 4 * 3600) < 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} will be full within four hours at this rate."
      - alert: FerryDiskFull
        expr: ferry_disk_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has reached its free-space reserve. Consume, purge or add space."
      - alert: FerryDamageFound
        expr: ferry_damage_found_total > 0 unless ferry_damage_found_total == ferry_damage_found_total offset 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} found damaged data. It heals itself, but its disk may be failing."
      - alert: FerryMessagesStuck
        # It is normal for messages to wait for a sleeping MQTT session, in a dead letter queue, or during a pause.
        expr: >-
          ferry_destination_oldest_message_age_seconds{destination!~"queue://ActiveMQ\\.DLQ.*|other"} > 900
          unless on (job, destination) ferry_destination_state{state=~"offline|dead-letters|paused"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A message has waited over 15 minutes in {{ $labels.destination }}. Ask ferry why."
      - alert: FerryDeadLetters
        expr: sum by (job) (increase(ferry_dead_lettered_total[10m])) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.job }} has new dead letters. See ferry browse ActiveMQ.DLQ."
      - alert: FerryXABranchStuck
        expr: min_over_time(ferry_xa_prepared_branches[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A prepared XA branch may be holding messages in {{ $labels.job }}. See ferry xa list."
      - alert: FerrySQLStoreFailing
        expr: ferry_sql_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} cannot write to its SQL store. In sync mode no send is confirmed. See ferry status."
      - alert: FerrySQLStoreBehind
        expr: ferry_sql_lag_seconds > 300 and ferry_sql_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The SQL store of {{ $labels.job }} is over 5 minutes behind. Check the database."
      - alert: FerryBackupOld
        expr: max by (job) (ferry_backup_age_seconds) > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The last backup of {{ $labels.job }} is over 26 hours old."
      - alert: FerryNeverBackedUp
        expr: max by (job) (ferry_node_leader) == 1 unless max by (job) (ferry_backup_age_seconds)
        for: 26h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.job }} has never been backed up. See ferry backup."
      - alert: FerryCertificateExpiring
        expr: ferry_tls_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The TLS certificate of {{ $labels.instance }} expires within two weeks, or has expired."
      - alert: FerryFailedLogins
        expr: increase(ferry_failed_logins_total[15m]) >= 20
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing logins. Its log has the addresses."
      - alert: FerryReloadFailed
        expr: ferry_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The config file of {{ $labels.instance }} is wrong, so the node would not start again. See ferry status."
      - alert: FerryProblem
        # Every condition that has no rule above, with its own severity. A scraper that logs in also learns the destination.
        expr: >-
          max by (job, condition, severity, destination) (
            ferry_destination_problem{severity!="notice", condition!~"dead-letters|lagging-queue"}
            or on (job, condition)
            ferry_problems{severity!="notice", condition!~"no-leader|standby-lagging|node-.*|no-spare-node|frequent-elections|slow-disk|disk-.*|damage-found|dead-letters|lagging-queue|xa-branch|sql-down|certificate-expiry|failed-logins|reload-failed"}
          ) > 0
        for: 5m
        annotations:
          summary: "{{ $labels.job }} has the problem {{ $labels.condition }}{{ with $labels.destination }} in {{ . }}{{ end }}. See ferry status."
