flows:
  - &first
    transport: UD
    mtu: 1k
    rate_limit: 1 Gbit/s
    requests: [{op: send, sges: [128, 1e2]}]
    receives: [[40, 1 KiB]]
    remote: {kind: huge2m, numa: far, mrs: 2_0}
  - {<<: *first, from: b, to: a, burst: 4, burst_gap: 1ms}
host_load: {endpoint: b, threads: 4, write_share: 50%}
