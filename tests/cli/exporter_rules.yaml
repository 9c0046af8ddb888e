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
