rule_files: [alerts.yaml]
tests:
  - name: a failover is quiet, and a cluster without a leader is not
    interval: 1m
    input_series:
      - {series: 'ferry_node_leader{job="ferry",instance="a"}', values: 1 1 0 0 0 0 0 0}
      - {series: 'ferry_node_leader{job="ferry",instance="b"}', values: 0 0 1 1 0 0 0 0}
    alert_rule_test:
      - {eval_time: 3m, alertname: FerryNoLeader}
      - eval_time: 6m
        alertname: FerryNoLeader
        exp_alerts:
          - exp_labels: {job: ferry, severity: critical}
            exp_annotations: {summary: ferry serves no clients. Bring a majority of its nodes back.}
  - name: a cluster that is wholly down has no leader
    interval: 1m
    input_series:
      - {series: 'up{job="ferry",instance="a"}', values: 0x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: FerryNoLeader
        exp_alerts:
          - exp_labels: {job: ferry, severity: critical}
            exp_annotations: {summary: ferry serves no clients. Bring a majority of its nodes back.}
  - name: two of three have no spare
    interval: 1m
    input_series:
      - {series: 'ferry_node_leader{job="ferry",instance="a"}', values: 1x20}
      - {series: 'ferry_cluster_voters{job="ferry",instance="a"}', values: 3x20}
      - {series: 'ferry_cluster_reachable_voters{job="ferry",instance="a"}', values: 3x9 2x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: FerryNoSpareNode}
      - eval_time: 18m
        alertname: FerryNoSpareNode
        exp_alerts:
          - exp_labels: {job: ferry, instance: a, severity: critical}
            exp_annotations: {summary: ferry would stop if one more node failed. See ferry status.}
  - name: damage found at a start is told once
    interval: 1m
    input_series:
      - {series: 'ferry_damage_found_total{job="ferry",instance="a"}', values: 1x90}
    alert_rule_test:
      - eval_time: 5m
        alertname: FerryDamageFound
        exp_alerts:
          - exp_labels: {job: ferry, instance: a, severity: warning}
            exp_annotations: {summary: "a found damaged data. It heals itself, but its disk may be failing."}
      - {eval_time: 80m, alertname: FerryDamageFound}
  - name: old dead letters are not stuck
    interval: 1m
    input_series:
      - {series: 'ferry_destination_oldest_message_age_seconds{destination="queue://ActiveMQ.DLQ"}', values: 5000x10}
      - {series: 'ferry_destination_oldest_message_age_seconds{destination="queue://orders"}', values: 5000x10}
    alert_rule_test:
      - eval_time: 8m
        alertname: FerryMessagesStuck
        exp_alerts:
          - exp_labels: {destination: "queue://orders", severity: warning}
            exp_annotations: {summary: "A message has waited over 15 minutes in queue://orders. Ask ferry why."}
  - name: a database that stays away is told
    interval: 1m
    input_series:
      - {series: 'ferry_sql_up{job="ferry",instance="a"}', values: 1 0 1 0x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: FerrySQLStoreFailing}
      - eval_time: 6m
        alertname: FerrySQLStoreFailing
        exp_alerts:
          - exp_labels: {job: ferry, instance: a, severity: critical}
            exp_annotations: {summary: ferry cannot write to its SQL store. In sync mode no send is confirmed. See ferry status.}
  - name: a daily backup is quiet, and a missed one is not
    interval: 1m
    input_series:
      - {series: 'ferry_backup_age_seconds{job="ferry",instance="a"}', values: 86400+60x180}
    alert_rule_test:
      - {eval_time: 1h, alertname: FerryBackupOld}
      - eval_time: 3h
        alertname: FerryBackupOld
        exp_alerts:
          - exp_labels: {job: ferry, severity: warning}
            exp_annotations: {summary: The last backup of ferry is over 26 hours old.}
  - name: a sleeping session and a dead letter queue of any name are normal
    interval: 1m
    input_series:
      - {series: 'ferry_destination_oldest_message_age_seconds{job="ferry",destination="subscription://sensor/mqtt"}', values: 5000x10}
      - {series: 'ferry_destination_state{job="ferry",destination="subscription://sensor/mqtt",state="offline"}', values: 1x10}
      - {series: 'ferry_destination_oldest_message_age_seconds{job="ferry",destination="queue://failed"}', values: 5000x10}
      - {series: 'ferry_destination_state{job="ferry",destination="queue://failed",state="dead-letters"}', values: 1x10}
      - {series: 'ferry_problems{job="ferry",condition="paused",severity="notice"}', values: 1x10}
      - {series: 'ferry_problems{job="ferry",condition="no-leader",severity="critical"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 8m, alertname: FerryMessagesStuck}
      - {eval_time: 8m, alertname: FerryProblem}
  - name: a problem of the status is told once, with its destination if that is known
    interval: 1m
    input_series:
      - {series: 'ferry_problems{job="ferry",instance="a",condition="stuck-queue",severity="warning"}', values: 1x10}
      - {series: 'ferry_destination_problem{job="ferry",instance="a",condition="stuck-queue",severity="warning",destination="queue://orders"}', values: 1x10}
      - {series: 'ferry_problems{job="ferry",instance="a",condition="settings-differ",severity="warning"}', values: 1x10}
      - {series: 'ferry_problems{job="ferry",instance="a",condition="disk-full",severity="critical"}', values: 1x10}
    alert_rule_test:
      - eval_time: 8m
        alertname: FerryProblem
        exp_alerts:
          - exp_labels: {job: ferry, condition: stuck-queue, severity: warning, destination: "queue://orders"}
            exp_annotations: {summary: "ferry has the problem stuck-queue in queue://orders. See ferry status."}
          - exp_labels: {job: ferry, condition: settings-differ, severity: warning}
            exp_annotations: {summary: ferry has the problem settings-differ. See ferry status.}
  - name: certificates, logins and reloads are watched
    interval: 1m
    input_series:
      - {series: 'ferry_tls_certificate_expiry_timestamp_seconds{instance="a"}', values: 86400x20}
      - {series: 'ferry_tls_certificate_expiry_timestamp_seconds{instance="b"}', values: 8640000x20}
      - {series: 'ferry_failed_logins_total{instance="a"}', values: 0+5x20}
      - {series: 'ferry_failed_logins_total{instance="b"}', values: 0x5 1x14}
      - {series: 'ferry_config_last_reload_successful{instance="a"}', values: 1x5 0x14}
    alert_rule_test:
      - eval_time: 18m
        alertname: FerryCertificateExpiring
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "The TLS certificate of a expires within two weeks, or has expired."}
      - eval_time: 18m
        alertname: FerryFailedLogins
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: a keeps refusing logins. Its log has the addresses.}
      - eval_time: 18m
        alertname: FerryReloadFailed
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "The config file of a is wrong, so the node would not start again. See ferry status."}
  - name: a standby that falls behind is told once, by itself or by the leader
    interval: 1m
    input_series:
      - {series: 'ferry_standby_lag_seconds{job="ferry",instance="a",member="dr1"}', values: 0x4 60+60x5}
      - {series: 'ferry_standby_lag_seconds{job="ferry",instance="dr1",member="dr1"}', values: 0x4 60+60x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: FerryStandbyLag}
      - eval_time: 8m
        alertname: FerryStandbyLag
        exp_alerts:
          - exp_labels: {job: ferry, member: dr1, severity: warning}
            exp_annotations: {summary: "The standby dr1 is over 30 s behind, and a forced promotion would lose that much."}
