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

      - alert: SondeCgroupsNotCounted
        expr: count by (job, instance) (sonde_cgroup_state{state="failed"}) > 0
        for: 10m
        annotations:
          summary: "{{ $value }} cgroups on {{ $labels.instance }} cannot be counted"
