# Prometheus rules for the default events. Cgroups nest, as a pod's containers do in the pod, so add
# up only series of one `kind`.
groups:
  - name: sonde
    rules:
      - record: cgroup:sonde_cpus:rate5m
        expr: rate(sonde_perf_task_clock_total[5m]) / 1e9
      - record: cgroup:sonde_instructions_per_cycle:ratio_rate5m
        expr: rate(sonde_perf_instructions_total[5m]) / (rate(sonde_perf_cycles_total[5m]) > 0)
      - record: cgroup:sonde_cache_misses_per_kiloinstruction:ratio_rate5m
        expr: >-
          1000 * rate(sonde_perf_cache_misses_total[5m])
          / (rate(sonde_perf_instructions_total[5m]) > 0)
      - record: cgroup:sonde_branch_misses_per_kiloinstruction:ratio_rate5m
        expr: >-
          1000 * rate(sonde_perf_branch_misses_total[5m])
          / (rate(sonde_perf_instructions_total[5m]) > 0)
      - record: cgroup:sonde_running_ratio:min
        expr: min without (event) (sonde_perf_running_ratio)
      - record: namespace:sonde_cpus:rate5m
        expr: sum by (namespace) (cgroup:sonde_cpus:rate5m{kind="pod"})
      - record: namespace:sonde_instructions_per_cycle:ratio_rate5m
        expr: >-
          sum by (namespace) (rate(sonde_perf_instructions_total{kind="pod"}[5m]))
          / (sum by (namespace) (rate(sonde_perf_cycles_total{kind="pod"}[5m])) > 0)
      - record: account:sonde_cpus:rate5m
        expr: sum by (account) (cgroup:sonde_cpus:rate5m{kind="job"})
      - record: account:sonde_instructions_per_cycle:ratio_rate5m
        expr: >-
          sum by (account) (rate(sonde_perf_instructions_total{kind="job"}[5m]))
          / (sum by (account) (rate(sonde_perf_cycles_total{kind="job"}[5m])) > 0)

      - alert: SondeCgroupsNotCounted
        expr: count by (job, instance) (sonde_cgroup_state{state="failed"}) > 0
        for: 10m
        annotations:
          summary: "{{ $value }} cgroups on {{ $labels.instance }} cannot be counted"
      - alert: SondeCountersNotShared
        expr: sonde_exporter_method{method="unshared"}
        for: 10m
        annotations:
          summary: "The exporter on {{ $labels.instance }} cannot use the counters of sonde share"

      # By default, Pyroscope refuses what has waited for an hour.
      - alert: SondePushStalled
        expr: >-
          sonde_push_oldest_waiting_seconds > 600
          or (increase(sonde_push_failures_total[10m]) > 0
              and increase(sonde_push_sent_profiles_total[10m]) == 0)
        for: 5m
        annotations:
          summary: "Profiles from {{ $labels.instance }} are not getting through"
      - alert: SondeProfilesNotPushed
        expr: >-
          increase(sonde_push_refused_profiles_total{reason!="before_push"}[15m]) > 0
          or increase(sonde_push_damaged_files_total[15m]) > 0
          or increase(sonde_profile_removed_unpushed_files_total[15m]) > 0
        annotations:
          summary: "Some profiles from {{ $labels.instance }} will be missing from Pyroscope"
