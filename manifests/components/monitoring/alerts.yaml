# Examples: change the waits and severities to suit. The content of spec is a plain Prometheus rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: holdfast
  namespace: holdfast-system
spec:
  groups:
    - name: holdfast
      rules:
        - alert: HoldfastDown
          expr: absent(holdfast_leader)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No Holdfast daemon is scraped.
        - alert: HoldfastNoLeader
          expr: max by (namespace) (holdfast_leader) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: Holdfast runs, but no replica leads, so nothing is deployed or reverted.
        - alert: HoldfastClusterNotServed
          # Each hub also names the clusters of the others, so this fires for those of one that is down.
          expr: max by (cluster) (holdfast_cluster_leader) == 0 or max by (cluster) (holdfast_cluster_unreachable) == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.cluster }} is unreachable or has no writer, so nothing is deployed or reverted there."
        - alert: HoldfastCannotFetch
          expr: max by (cluster) (holdfast_fetch_failing) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The repository of {{ $labels.cluster }} cannot be read; `holdfast status` says why."
        - alert: HoldfastCommitRefused
          expr: max by (cluster) (holdfast_config_invalid) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The newest commit deploys nothing on {{ $labels.cluster }}; `holdfast status` says why."
        - alert: HoldfastPathNotReady
          expr: |
            max by (cluster, path) (holdfast_path_ready) == 0
              unless on (cluster) holdfast_config_invalid == 1
              unless on (cluster, path) holdfast_path_kept_back == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.path }} is not ready on {{ $labels.cluster }}."
        - alert: HoldfastPathUnchecked
          expr: |
            max by (cluster, path) (holdfast_path_unchecked) == 1
              unless on (cluster) holdfast_cluster_unreachable == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.path }} cannot be checked on {{ $labels.cluster }}, so drift goes unseen; `holdfast status` says why."
        - alert: HoldfastDriftStands
          expr: max by (cluster, path) (holdfast_path_drifted_objects) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: "{{ $value }} objects of {{ $labels.path }} differ from Git on {{ $labels.cluster }}."
        - alert: HoldfastDeletionHeld
          expr: max by (cluster, path) (holdfast_path_held_objects) > 0
          for: 1h
          labels: {severity: info}
          annotations:
            summary: "{{ $value }} deletions of {{ $labels.path }} are held on {{ $labels.cluster }}."
        - alert: HoldfastLeftOpen
          expr: max by (cluster, state) (holdfast_paths{state=~"unlocked|suspended"}) > 0
          for: 4h
          labels: {severity: info}
          annotations:
            summary: "{{ $value }} paths are {{ $labels.state }} on {{ $labels.cluster }}."
        - alert: HoldfastFight
          expr: sum by (cluster) (increase(holdfast_fights_total[30m])) > 0
          labels: {severity: warning}
          annotations:
            summary: "Something on {{ $labels.cluster }} keeps undoing reverts; see `holdfast history --type fight`."
        - alert: HoldfastManyDenials
          expr: sum by (cluster) (increase(holdfast_denials_total[15m])) > 20
          labels: {severity: info}
          annotations:
            summary: "Many edits are denied on {{ $labels.cluster }}; see `holdfast history --type denial`."
        - alert: HoldfastSlowDeploys
          expr: histogram_quantile(0.9, sum by (cluster, le) (rate(holdfast_commit_to_live_seconds_bucket[1h]))) > 300
          for: 15m
          labels: {severity: info}
          annotations:
            summary: "One in ten deploys takes over five minutes on {{ $labels.cluster }}."
        - alert: HoldfastGitHubQuotaLow
          # The quota is as of the last reply, and an idle daemon gets none.
          expr: holdfast_github_quota_remaining / holdfast_github_quota_limit < 0.1 and holdfast_github_quota_reset_timestamp_seconds > time()
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Less than a tenth of GitHub's hourly quota is left, so reports may be late.
