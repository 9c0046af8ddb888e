# For `promtool test rules`.
rule_files: [../../packaging/exporter/rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'sonde_perf_task_clock_total{cgroup="/a"}', values: 0+120000000000x20}
      - {series: 'sonde_perf_cycles_total{cgroup="/a"}', values: 0+30000x20}
      - {series: 'sonde_perf_instructions_total{cgroup="/a"}', values: 0+60000x20}
      - {series: 'sonde_perf_cache_misses_total{cgroup="/a"}', values: 0+300x20}
      - {series: 'sonde_perf_branch_misses_total{cgroup="/a"}', values: 0+120x20}
      - {series: 'sonde_perf_cycles_total{cgroup="/idle"}', values: 5+0x20}
      - {series: 'sonde_perf_instructions_total{cgroup="/idle"}', values: 5+0x20}
      - {series: 'sonde_perf_running_ratio{cgroup="/a", event="cycles"}', values: 1+0x20}
      - {series: 'sonde_perf_running_ratio{cgroup="/a", event="instructions"}', values: 0.5+0x20}
      - {series: 'sonde_cgroup_state{cgroup="/b", instance="n1", state="failed"}', values: 1+0x20}
    promql_expr_test:
      - expr: round(cgroup:sonde_cpus:rate5m, 0.5)
        eval_time: 10m
        exp_samples: [{labels: '{cgroup="/a"}', value: 2}]
      - expr: round(cgroup:sonde_instructions_per_cycle:ratio_rate5m, 0.5)
        eval_time: 10m
        exp_samples: [{labels: '{cgroup="/a"}', value: 2}]
      - expr: round(cgroup:sonde_cache_misses_per_kiloinstruction:ratio_rate5m, 0.5)
        eval_time: 10m
        exp_samples: [{labels: '{cgroup="/a"}', value: 5}]
      - expr: round(cgroup:sonde_branch_misses_per_kiloinstruction:ratio_rate5m, 0.5)
        eval_time: 10m
        exp_samples: [{labels: '{cgroup="/a"}', value: 2}]
      - expr: round(cgroup:sonde_running_ratio:min, 0.5)
        eval_time: 10m
        exp_samples: [{labels: '{cgroup="/a"}', value: 0.5}]
    alert_rule_test:
      - alertname: SondeCgroupsNotCounted
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: n1}
            exp_annotations: {summary: 1 cgroups on n1 cannot be counted}
  - interval: 1m
    input_series:
      - series: 'sonde_perf_task_clock_total{kind="pod", namespace="a", pod="p"}'
        values: 0+120000000000x20
      - series: 'sonde_perf_task_clock_total{kind="pod", namespace="a", pod="q"}'
        values: 0+60000000000x20
      - series: 'sonde_perf_task_clock_total{kind="container", namespace="a", pod="q"}'
        values: 0+60000000000x20
      - series: 'sonde_perf_task_clock_total{kind="job", account="b"}'
        values: 0+180000000000x20
      - series: 'sonde_perf_cycles_total{kind="pod", namespace="a", pod="p"}'
        values: 0+100x20
      - series: 'sonde_perf_cycles_total{kind="pod", namespace="a", pod="q"}'
        values: 0+300x20
      - series: 'sonde_perf_cycles_total{kind="container", namespace="a", pod="q"}'
        values: 0+300x20
      - series: 'sonde_perf_cycles_total{kind="job", account="b"}'
        values: 0+100x20
      - series: 'sonde_perf_instructions_total{kind="pod", namespace="a", pod="p"}'
        values: 0+500x20
      - series: 'sonde_perf_instructions_total{kind="pod", namespace="a", pod="q"}'
        values: 0+300x20
      - series: 'sonde_perf_instructions_total{kind="container", namespace="a", pod="q"}'
        values: 0+300x20
      - series: 'sonde_perf_instructions_total{kind="job", account="b"}'
        values: 0+50x20
      - {series: 'sonde_exporter_method{instance="n1", method="unshared"}', values: 1+0x20}
    promql_expr_test:
      - expr: round(namespace:sonde_cpus:rate5m, 0.125)
        eval_time: 10m
        exp_samples: [{labels: '{namespace="a"}', value: 3}]
      - expr: round(namespace:sonde_instructions_per_cycle:ratio_rate5m, 0.125)
        eval_time: 10m
        exp_samples: [{labels: '{namespace="a"}', value: 2}]
      - expr: round(account:sonde_cpus:rate5m, 0.125)
        eval_time: 10m
        exp_samples: [{labels: '{account="b"}', value: 3}]
      - expr: round(account:sonde_instructions_per_cycle:ratio_rate5m, 0.125)
        eval_time: 10m
        exp_samples: [{labels: '{account="b"}', value: 0.5}]
    alert_rule_test:
      - alertname: SondeCountersNotShared
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: n1, method: unshared}
            exp_annotations: {summary: The exporter on n1 cannot use the counters of sonde share}
  - interval: 1m
    input_series:
      - {series: 'sonde_push_oldest_waiting_seconds{instance="late"}', values: 60+60x30}
      - {series: 'sonde_push_oldest_waiting_seconds{instance="well"}', values: 65+0x30}
      - {series: 'sonde_push_failures_total{instance="well"}', values: 0+1x30}
      - {series: 'sonde_push_sent_profiles_total{instance="well"}', values: 0+9x30}
      - {series: 'sonde_push_failures_total{instance="stuck"}', values: 0+1x30}
      - {series: 'sonde_push_sent_profiles_total{instance="stuck"}', values: 9+0x30}
      - {series: 'sonde_push_refused_profiles_total{instance="late", reason="too_old"}', values: 0+1x30}
      - {series: 'sonde_push_refused_profiles_total{instance="well", reason="too_old"}', values: 3+0x30}
      - series: 'sonde_push_refused_profiles_total{instance="well", reason="before_push"}'
        values: 0+900x30
    alert_rule_test:
      - alertname: SondePushStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: late}
            exp_annotations: {summary: Profiles from late are not getting through}
          - exp_labels: {instance: stuck}
            exp_annotations: {summary: Profiles from stuck are not getting through}
      - alertname: SondeProfilesNotPushed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: late, reason: too_old}
            exp_annotations: {summary: Some profiles from late will be missing from Pyroscope}
