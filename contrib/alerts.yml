# Prometheus alert rules for the metrics that this command writes:
# `modproof report --format prometheus --output TEXTFILE_DIRECTORY/modproof.prom`
groups:
  - name: modproof
    rules:
      - alert: ModproofNodeAtFault
        expr: modproof_faults{status="fail", scope="node"} > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.node }}: {{ $labels.cause }}"}
      - alert: ModproofStackAtFault
        expr: max by (cluster, cause) (modproof_faults{status="fail", scope="stack"}) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} module results fail with {{ $labels.cause }}"}
      # Verdict 3 means that the check was inconclusive. A node whose GPUs were only busy raises no alert.
      - alert: ModproofCannotTell
        expr: modproof_node_verdict == 3 unless modproof_node_awaits_proof == 1
        for: 1d
        labels: {severity: warning}
      - alert: ModproofStale
        expr: >-
          (time() - modproof_last_check_timestamp_seconds > 36 * 3600 unless modproof_node_awaits_proof == 1)
          or absent(modproof_verdict)
        labels: {severity: warning}
